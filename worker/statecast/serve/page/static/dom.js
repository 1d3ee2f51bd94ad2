// Builds elements, and updates the page in place. A string only ever becomes a text node or an attribute's value.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(2).filter(Boolean);

/** `h("td.number.quiet", {title}, "41.2")`. Empty children are left out, so `condition && child` works. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Gives `parent` these children, but keeps the nodes that it has, and with them the focus and any selection. */
export function show(parent, ...children) {
  const focused = document.activeElement;
  reconcile(
    parent,
    present(children).map((child) => (child instanceof Node ? child : new Text(child))),
  );
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

const keyOf = (node) => node.dataset?.key;

function reconcile(parent, wanted) {
  const keyed = new Map([...parent.children].map((node) => [keyOf(node), node]));
  wanted.forEach((fresh, place) => {
    const here = parent.childNodes[place] ?? null;
    const old = keyOf(fresh) === undefined ? here : keyed.get(keyOf(fresh));
    const fits = old?.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh);
    const node = fits ? update(old, fresh) : fresh;
    if (node !== here) parent.insertBefore(node, here);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Text) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  reconcile(old, [...fresh.childNodes]);
  return old;
}
