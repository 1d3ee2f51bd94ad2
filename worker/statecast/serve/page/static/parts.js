// Pieces that several views share.

import { h } from "./dom.js";
import { NONE, count, exact, scaledTo, score } from "./numbers.js";
import { current, link, seriesLink } from "./route.js";
import { duration } from "./time.js";

export const ANOMALOUS = 4; // the threshold that the manual advises

/** A name of any length and script. It is cut short by the style sheet, and cannot reorder the text around it. */
export const name = (text, kind = "") => h("bdi", { class: `name ${kind}`, title: text }, text);

export const seriesName = (series) =>
  h("a.series", { href: seriesLink(series) }, name(series.sensor, "sensor"), " ", name(series.field, "field"));

export const figure = (label, value, detail, tone) =>
  h("div", { "data-tone": tone || null }, h("dt", {}, label), h("dd.value", {}, value), h("dd.detail", {}, detail));

export const chip = (tone, ...content) => h("span.chip", { "data-tone": tone }, ...content);

/** Writes a series' values, with the same digits in every view. */
export const writerFor = ({ sparkline, next }) =>
  scaledTo(sparkline.reading.at(-1) == null ? [next] : sparkline.reading);

export const hasLimit = ({ kind }) => kind === "above" || kind === "below";

/** What a watch looks for, in a few words. */
export function condition({ kind, limit }) {
  if (kind === "silent") return `no reading for ${duration(limit)}`;
  return `${kind === "anomaly" ? "anomaly over" : kind} ${exact(limit)}`;
}

/** How a firing watch stands: the time left until its limit, or what it has found. */
export function standing({ kind, value, crossed, seconds_to_limit: left }) {
  if (kind === "silent") return `for ${duration(value)}`;
  if (kind === "anomaly") return `score ${score(value)}`;
  return left == null ? "clearing" : left > 0 ? `in ${duration(left)}` : crossed ? "now" : "due";
}

/** The same, to stand alone. */
export function headline(watch) {
  if (!hasLimit(watch)) return `${watch.kind === "silent" ? "Silent" : "Anomaly"} ${standing(watch)}`;
  const left = watch.seconds_to_limit;
  return left == null ? "Clearing" : left > 0 ? `${duration(left)} left` : watch.crossed ? "Crossed" : "Due";
}

export const firingChip = (watch) =>
  h(
    "span.chip",
    { "data-tone": "bad", title: condition(watch) },
    name(watch.watch),
    " ",
    h("span", {}, standing(watch)),
  );

export function anomalyMeter(value) {
  if (value == null) return h("span.quiet", { title: "No score yet" }, NONE);
  const bars = [1, 2, 3, ANOMALOUS].filter((least) => value >= least).length;
  return h(
    "span.anomaly",
    { "data-bars": bars },
    [0, 1, 2, 3].map(() => h("i")),
    score(value),
  );
}

export const nothing = (title, ...content) => h("div.nothing", {}, h("strong", {}, title), content);

export function pager({ total, offset, limit }) {
  const { view, parameters } = current();
  const last = Math.max(Math.ceil(total / limit) - 1, 0) * limit;
  const turn = (label, to, possible) =>
    h(
      "a.button",
      possible
        ? { href: link(view, { ...parameters, offset: to || null }) }
        : { role: "link", "aria-disabled": "true" },
      label,
    );
  const shown = offset < total ? `${count(offset + 1)}–${count(Math.min(offset + limit, total))}` : "None";
  return (
    (total > limit || offset > 0) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.quiet", {}, `${shown} of ${count(total)}`),
      turn("Previous", Math.min(Math.max(offset - limit, 0), last), offset > 0),
      turn("Next", offset + limit, offset < last),
    )
  );
}
