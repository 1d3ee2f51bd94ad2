// What the page shows is all in the address's fragment, as in `#/series?sensor=pump-7&field=flow`.
// So every view can be shared, and the server may sit under any path.

export function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export const query = (parameters) =>
  String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));

export const link = (view, parameters = {}) => `#/${view}?${query(parameters)}`.replace(/\?$/, "");

export const seriesLink = ({ sensor, field }) => link("series", { sensor, field });

/** Changes some parameters of this view, without a step in the browser's history. Null takes one out. */
export function adjust(changes) {
  const { view, parameters } = current();
  location.replace(link(view, { ...parameters, ...changes }));
}

/** A whole number from the address, which anyone may have edited. */
export const whole = (text, otherwise) => (/^-?\d{1,15}$/.test(text) ? Number(text) : otherwise);
