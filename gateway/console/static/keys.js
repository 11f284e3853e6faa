import { call, get } from "./api.js";
import { el } from "./dom.js";
import { date, dollars } from "./format.js";
import { ask, badge, card, copyable, field, heading, input, notice, select, table, tell, toast } from "./parts.js";
import { href, redraw } from "./place.js";

const SCOPES = ["proxy", "contents", "search", "answer", "metrics", "audit", "admin"];

export async function keys({ session }) {
  const [{ keys, policies }, { wallets, billing }] = await Promise.all([get("keys"), get("wallets")]);
  const editing = (column) => (session.may_edit ? [["Change", column, "number"]] : []);
  const keyColumns = [
    ["Client", (key) => el("a", { href: href("audit", { client: key.name }) }, el("strong", key.name))],
    ["Key", (key) => el("code.muted", key.source ?? `${key.hint}…`), "wide"],
    ["Status", (key) => badge(key.status === "active" ? "good" : "plain", key.status)],
    ["Organisation", (key) => key.org, "wide"],
    ["Policy", (key) => el("a", { href: href("policies", { policy: key.policy }) }, key.policy)],
    ["Scopes", (key) => key.scopes?.join(", ") ?? el("span.muted", "default"), "wide"],
    ["Expires", (key) => (key.expires ? date(key.expires) : el("span.muted", "never")), "wide"],
    ...editing((key) => revoker(key, session)),
  ];
  const walletColumns = [
    ["Organisation", ({ org }) => el("a", { href: href("audit", { org }) }, el("strong", org))],
    ["Balance", (wallet) => dollars(wallet.balance), "number"],
    ["Reserved", (wallet) => dollars(wallet.reserved), "number"],
    ...editing(({ org }) => el("button", { "aria-label": `Top up ${org}`, onclick: () => askTopUp(org) }, "Top up")),
  ];
  const activeFirst = keys.toSorted((a, b) => (b.status === "active") - (a.status === "active"));
  return [
    heading("Keys and wallets", "A key decides who is calling. A wallet pays for an organisation's searches and pages.",
      session.may_edit && el("button.primary", { id: "new-key", onclick: () => askNewKey(policies) }, "New key")),
    card("Keys", null, table(keyColumns, activeFirst, (key) => ({ class: key.status !== "active" && "muted" }))),
    card("Wallets", !billing && el("small.muted", "billing.enabled is off, so nothing is charged"), table(walletColumns, wallets)),
  ];
}

function revoker({ name, source, status }, session) {
  if (source) return el("small.muted", "in the settings");
  async function revoke() {
    await call("POST", "keys/revoke", { name });
    toast(`Revoked ${name}.`);
    redraw();
  }
  const confirm = () =>
    ask(`Revoke ${name}?`, "Revoke", revoke,
      el("p", "Every key of this client stops working at once, and its tunnels close. This cannot be undone."),
      name === session.name && notice("warn", "You are signed in with this key."));
  return status === "active" && el("button.danger", { "aria-label": `Revoke ${name}`, onclick: confirm }, "Revoke");
}

function askNewKey(policies) {
  async function create(data) {
    const scopes = data.getAll("scope");
    const { name, key } = await call("POST", "keys", {
      name: data.get("name").trim(),
      org: data.get("org").trim(),
      policy: data.get("policy"),
      scopes: scopes.length ? scopes : null,
      expires: data.get("expires").trim() || null,
    });
    tell(`The key of ${name}`, el("p", "Copy it now. It is not shown again."), copyable(key));
    redraw();
  }
  ask("New key", "Create key", create,
    el("div.pair",
      field("Client name", input("name", { required: true })),
      field("Organisation", input("org", { value: "default", required: true })),
      field("Policy", select("policy", policies.map((name) => [name, name]), "default")),
      field("Expires", input("expires", { placeholder: "never" }), "Such as 90d, or a date.")),
    el("fieldset", el("legend", "Scopes"),
      el("div.chips", SCOPES.map((scope) => el("label.check", el("input", { type: "checkbox", name: "scope", value: scope }), scope))),
      el("small.muted", "With none ticked: proxy and contents, plus search and answer if the policy allows every site.")));
}

function askTopUp(org) {
  async function add(data) {
    const { balance } = await call("POST", "wallets", { org, dollars: data.get("dollars") });
    toast(`${org} now has ${dollars(balance)}.`);
    redraw();
  }
  ask(`Top up ${org}`, "Add", add,
    field("Dollars", input("dollars", { required: true, placeholder: "20" }), "A negative amount takes money out."));
}
