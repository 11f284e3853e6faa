import { get } from "./api.js";
import { el, fill } from "./dom.js";
import { edit, editNow, obstacleNotice } from "./edits.js";
import { ask, badge, card, empty, field, heading, input, table } from "./parts.js";

const TONES = { ready: "good", "needs key": "warn", failing: "bad", off: "plain" };
const ROLES = {
  search: "Searches and similar pages",
  research: "Deep search",
  contents: "Every page that is read",
  answer: "Answers with citations",
};

export async function providers({ session }) {
  const state = await get("providers");
  const master = el("label.master", "Search and answers",
    session.may_edit ? toggle("providers", "Search and answers", state.enabled)
      : badge(state.enabled ? "good" : "plain", state.enabled ? "on" : "off"));
  const columns = [
    ["Provider", (each) => [el("strong", each.name), el("small.muted", each.kind)]],
    ["Status", (each) => [badge(TONES[each.status], each.status), each.detail && el("small.muted", each.detail)], "wraps"],
    ["Used for", (each) => each.roles.join(", ") || el("span.muted", "nothing"), "wide"],
    ["Key", keyOf, "wide"],
  ];
  return [
    heading("Providers", "Each role tries its list in order. A provider that no list names is never called.", master),
    obstacleNotice(state.file, session),
    el("div.roles", state.roles.map((role) => roleCard(role, state.file, session))),
    card("Profiles", null,
      table(session.may_edit ? [...columns, ["Change", controls, "number"]] : columns, state.providers),
      state.providers.length === 1 &&
        empty("To add one, write a ", el("code", "[providers.NAME]"), " table in ", el("code", state.file.path), " and reload.")),
  ];
}

const toggle = (path, label, on) =>
  el("button.switch", {
    id: path, role: "switch", "aria-label": label, "aria-checked": String(on),
    onclick: () => editNow("PATCH", path, { enabled: !on }),
  });

const keyOf = ({ key, own_keys: own }) => [
  key ? el("code", key) : el("span.muted", "–"),
  own?.length > 0 && el("small.muted", `own keys: ${own.join(", ")}`),
];

const controls = (provider) =>
  "enabled" in provider &&
  el("div.tools",
    el("button", { "aria-label": `Set key of ${provider.name}`, onclick: () => askKey(provider) }, "Set key"),
    toggle(`providers/${provider.name}`, provider.name, provider.enabled));

function askKey({ name, takes_own_keys: takesOwn }) {
  const save = (data) => edit("PUT", `providers/${name}/key`, { key: data.get("key"), org: data.get("org") || null });
  ask(`A key for ${name}`, "Store key", save,
    field("Key", input("key", { type: "password", required: true }), "It is stored encrypted, and never shown again."),
    takesOwn && field("Organisation", input("org"), "Only for an organisation's own key, whose use is not charged."));
}

function roleCard(role, file, session) {
  const step = ({ name, idle }) =>
    el("li", { class: name === role.serving && "serving" }, el("strong", name),
      name === role.serving ? badge("good", "serving") : el("small.muted", idle ?? "standing by"));
  const change = session.may_edit &&
    el("button.quiet", { "aria-label": `Edit ${role.role} order`, onclick: () => askOrder(role, file) }, "Edit");
  return card(role.role, change,
    el("p.muted", ROLES[role.role], role.inherited && ", in the order of search"),
    el("ol.order", role.order.map(step)),
    !role.serving && el("p", badge("warn", "nobody serves this")),
    role.exceptions.map(({ kind, name, order }) =>
      el("p", el("small.muted", `The ${kind} ${name} has its own: ${order.join(", ") || "none"}`))));
}

function askOrder({ role, order: steps, choices }, { version }) {
  let order = steps.map(({ name }) => name);
  const body = el("div.stack");
  const button = (label, sign, reordered, disabled) =>
    el("button", { type: "button", "aria-label": label, disabled, onclick: () => draw(reordered, label) }, sign);
  const without = (name) => order.filter((each) => each !== name);
  function draw(next, pressed) {
    order = next;
    fill(body,
      el("ol.order", order.map((name, place) =>
        el("li", el("strong", name), el("div.tools",
          button(`Move ${name} up`, "↑", without(name).toSpliced(place - 1, 0, name), place === 0),
          button(`Move ${name} down`, "↓", without(name).toSpliced(place + 1, 0, name), place === order.length - 1),
          button(`Remove ${name}`, "Remove", without(name)))))),
      el("div.chips", choices.filter((name) => !order.includes(name))
        .map((name) => button(`Add ${name}`, `+ ${name}`, [...order, name]))));
    const usable = [...body.querySelectorAll("button:enabled")];
    (usable.find((each) => each.ariaLabel === pressed) ?? usable[0])?.focus();
  }
  draw(order);
  ask(`The order for ${role}`, "Save order", () => edit("PUT", `roles/${role}`, { order, version }), body);
}
