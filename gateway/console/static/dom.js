// The only module that makes nodes. A string becomes a text node, and never markup.

// Control codes, and the marks that hide or reorder text: one could make a host read as another.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]/g;

const visible = (text) =>
  String(text).replace(UNSEEN, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

const isAbsent = (value) => value === null || value === undefined || value === false;

export function fill(node, ...children) {
  const present = children.flat(Infinity).filter((child) => !isAbsent(child));
  node.replaceChildren(...present.map((child) => (child instanceof Node ? child : visible(child))));
  return node;
}

function build(node, classes, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "class") node.classList.add(value);
    else node.setAttribute(name, value === true ? "" : visible(value));
  }
  return fill(node, children);
}

/** el("a.quiet", {href}, "text"). The attributes may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}
