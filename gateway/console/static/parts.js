// The pieces that pages are made of.

import { el, fill } from "./dom.js";

export const heading = (title, about, ...tools) =>
  el("header.heading", el("div", el("h1", title), el("p.muted", about)), el("div.tools", tools));

export const card = (title, tools, ...body) =>
  el("section.card", { "aria-label": title }, el("header", el("h2", title), el("div.tools", tools)), body);

export const badge = (tone, text) => el("span.badge", { class: tone }, text);

export const empty = (...text) => el("p.empty", text);

export const notice = (tone, ...text) => el("div.notice", { class: tone }, text);

export const problem = (error, ...more) => el("div.notice.bad", { role: "alert" }, el("span", error.message), more);

export const field = (label, control, hint) =>
  el("div.field", el("label", el("span", label), control), hint && el("small.muted", hint));

export const input = (name, attributes) =>
  el("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** `options` are [value, label] pairs. */
export const select = (name, options, chosen, attributes) =>
  el("select", { name, ...attributes },
    options.map(([value, label]) => el("option", { value, selected: value === chosen }, label)));

const VERDICTS = { allow: ["good", "allowed"], deny: ["bad", "refused"], would_deny: ["warn", "would refuse"] };

export const verdict = (code) => badge(...(VERDICTS[code] ?? ["plain", code]));

/** `columns` are [heading, cell of a row, class]. */
export function table(columns, rows, rowAttributes = () => ({})) {
  const head = columns.map(([title, , kind]) => el("th", { scope: "col", class: kind }, title));
  const body = rows.map((row) => tableRow(columns, row, rowAttributes(row)));
  return el("table", el("thead", el("tr", head)), el("tbody", body));
}

export const tableRow = (columns, row, attributes) =>
  el("tr", attributes, columns.map(([, cell, kind]) => el("td", { class: kind }, cell(row))));

export function toast(text) {
  const note = el("p.toast", text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), 5000);
}

/** Its errors appear inside it, and what was typed stays. */
export function form(selector, submit, ...children) {
  const errors = el("div.errors");
  const node = el(selector, { onsubmit }, children, errors);
  async function onsubmit(event) {
    event.preventDefault();
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    fill(errors);
    try {
      await submit(new FormData(node));
    } catch (error) {
      fill(errors, problem(error, error.remedy));
    } finally {
      node.ariaBusy = null;
    }
  }
  return node;
}

export function dialog(title, ...body) {
  const node = el("dialog", { "aria-label": title, onclose: () => node.remove() }, el("h2", title), body);
  document.body.append(node);
  node.showModal();
  return node;
}

const closer = (label) =>
  el("button", { type: "button", onclick: (event) => event.target.closest("dialog").close() }, label);

export const tell = (title, ...body) => dialog(title, body, el("div.actions", closer("Close")));

export function ask(title, action, submit, ...body) {
  const actions = el("div.actions", closer("Cancel"), el("button.primary", action));
  const node = dialog(title, form("form.stack", (data) => submit(data).then(() => node.close()), body, actions));
  return node;
}

export function copyable(text) {
  const block = el("pre", { tabindex: 0 }, text);
  async function copy() {
    getSelection().selectAllChildren(block);
    // There is no clipboard over plain HTTP to another machine, and then selecting must do.
    await navigator.clipboard?.writeText(text).then(() => toast("Copied."), () => {});
  }
  return el("div.copyable", block, el("button", { type: "button", onclick: copy }, "Copy"));
}

/** Shows a placeholder, and then what `load` gives, or its error. */
export function later(load, waiting = "Loading…") {
  const node = el("div.stack", el("p.empty", waiting));
  load().then((content) => fill(node, content), (error) => fill(node, problem(error, error.remedy)));
  return node;
}
