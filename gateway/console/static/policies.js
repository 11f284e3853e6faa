import { call, get } from "./api.js";
import { el, fill } from "./dom.js";
import { edit, obstacleNotice, settingsCall } from "./edits.js";
import { authority, count, moment, plural } from "./format.js";
import { badge, card, empty, field, form, heading, input, notice, select, table, verdict } from "./parts.js";
import { href } from "./place.js";
import { grounds } from "./records.js";
import { segments } from "./spans.js";

const LISTS = [
  ["allow", "Allowed sites", "example.com is one host, .example.com takes in its subdomains, * is every public site."],
  ["deny", "Denied sites", "These always win."],
  ["allow_private", "Private hosts", "Names, addresses and ranges on your own network."],
];
const SPANS = [["7d", "the last 7 days"], ["24h", "the last 24 hours"], ["30d", "the last 30 days"], ["", "the whole log"]];
const CHANGE_COLUMNS = [
  ["Destination", (each) => el("a.mono", { href: href("audit", { client: each.client, host: each.host }) }, authority(each)), "wraps"],
  ["Client", (each) => each.client],
  ["Now", (each) => verdict(each.before), "wide"],
  ["After", (each) => verdict(each.after)],
  ["Because", (each) => el("span.muted", grounds(each)), "wide"],
  ["Last seen", (each) => el("span.muted", moment(each.last_time)), "wide"],
  ["Times", (each) => count(each.requests), "number"],
];

export async function policies({ params, session }) {
  const { policies, file } = await get("policies");
  const policy = params.policy ? policies.find(({ name }) => name === params.policy) : policies[0];
  const tabs = policies.map(({ name }) => [name, href("policies", { policy: name }), name === policy?.name]);
  return [
    heading("Policies", "Who may reach what. See what a change would do before you make it.", segments("Policy", tabs)),
    obstacleNotice(file, session),
    policy ? [el("div.policy", checker(policy), about(policy)), session.may_edit ? editor(policy, file, params) : reader(policy)]
      : empty("There is no such policy."),
  ];
}

const about = ({ name, mode, ports, clients, allow_private_networks: privateNetworks }) =>
  card(`Policy ${name}`, badge(...(mode === "report" ? ["warn", "reports only"] : ["good", "enforced"])),
    el("dl.facts",
      el("dt", "Clients"), el("dd", clients.join(", ") || "none"),
      el("dt", "Ports"), el("dd", [ports].flat().join(", ")),
      el("dt", "Private networks"), el("dd", privateNetworks ? "all open" : "only those listed")));

function checker({ name }) {
  const answer = el("div.answer", { role: "status" }, el("span.muted", "Nothing is looked up or dialled."));
  async function check(data) {
    const found = await call("POST", `policies/${name}/check`, { url: data.get("url") });
    const notes = [
      grounds(found),
      found.remedy && (found.setting ? `to allow it, ${found.remedy}` : found.remedy),
      found.depends_on_dns && "its addresses are judged when it is looked up",
    ];
    fill(answer, verdict(found.would_deny ? "would_deny" : found.verdict), el("span", notes.filter(Boolean).join("; ")));
  }
  const url = input("url", { required: true, "aria-label": "URL or host", placeholder: "https://example.com/" });
  return card("Would this be allowed?", null, form("form.stack", check, el("div.ask", url, el("button", "Check")), answer));
}

const fromFiles = (policy, key) => policy[`${key}_files`].map((path) => ` More in ${path}.`);

const reader = (policy) =>
  card("Rules", null, el("div.lists", LISTS.map(([key, label]) =>
    el("div.field", el("strong", label), el("pre", policy[key].join("\n") || "none"), el("small.muted", fromFiles(policy, key))))));

function editor(policy, { version }, { list, add }) {
  const path = `policies/${policy.name}`;
  const outcome = el("div.stack", { role: "status" });
  const box = ([key, label, hint]) => {
    const rules = key === list && add && !policy[key].includes(add) ? [...policy[key], add] : policy[key];
    return field(label, el("textarea", { name: key, rows: 8, spellcheck: "false", oninput: () => fill(outcome) }, rules.join("\n")),
      [hint, fromFiles(policy, key)]);
  };

  async function preview(data) {
    fill(outcome);
    const typed = LISTS.map(([key]) => [key, data.get(key).split(/[\s,]+/).filter(Boolean)]);
    const changed = typed.filter(([key, rules]) => String(rules) !== String(policy[key]));
    if (!changed.length) throw new Error("Nothing has been changed yet.");
    const body = { ...Object.fromEntries(changed), version };
    const found = await settingsCall("POST", `${path}/replay`, { ...body, since: data.get("since") || null });
    const save = form("form.stack", () => edit("PATCH", path, body), el("div.actions", el("button.primary", "Save and reload")));
    fill(outcome, card("What would change", null, el("div.stack", difference(policy, changed), replayed(found), save)));
    outcome.scrollIntoView({ block: "nearest" });
  }

  return [
    card("Rules", el("small.muted", "One to a line"),
      form("form.stack", preview,
        el("div.lists", LISTS.map(box)),
        el("div.actions", el("label.master", "Replay", select("since", SPANS)), el("button.primary", "Preview")))),
    outcome,
  ];
}

const difference = (policy, changed) =>
  el("div.chips", changed.map(([key, rules]) => [
    el("small.muted", key),
    rules.filter((rule) => !policy[key].includes(rule)).map((rule) => el("ins", `+ ${rule}`)),
    policy[key].filter((rule) => !rules.includes(rule)).map((rule) => el("del", `− ${rule}`)),
  ]));

function replayed({ judged, changes, newly_refused: refused, newly_allowed: allowed, left_out: leftOut }) {
  const all = plural(judged, "recorded request");
  if (!changes.length) return notice("good", `No verdict changes among ${all}.`);
  return [
    notice(refused ? "bad" : "good", `Of ${all}, ${count(refused)} more would be refused and ${count(allowed)} more allowed.`),
    table(CHANGE_COLUMNS, changes),
    leftOut > 0 && empty(`And ${count(leftOut)} rarer ones.`),
  ];
}
