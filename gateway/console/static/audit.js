import { get } from "./api.js";
import { chainStatus } from "./chains.js";
import { el, fill } from "./dom.js";
import { moment } from "./format.js";
import { empty, field, form, heading, input, problem, select, table, tableRow } from "./parts.js";
import { go, href } from "./place.js";
import { detail, outcome, subject } from "./records.js";
import { showRequest } from "./request.js";
import { inOurZone, segments, spanPicker } from "./spans.js";

const POLL_MS = 1000;
const MAX_LIVE_ROWS = 1000;
const VIEWS = [
  ["All", {}],
  ["Refused", { verdict: "deny" }],
  ["Would refuse", { verdict: "would_deny" }],
  ["API calls", { event: "request" }],
  ["Closings", { event: "close" }],
  ["Changes", { event: "admin" }],
];
const TYPED = [
  ["client", "Client"], ["host", "Host", ".example.com"], ["org", "Organisation"], ["user", "User"],
  ["request", "Request id"], ["since", "Since", "2h"], ["until", "Until", "now"],
];
const DOORS = ["proxy", "fetch", "browser", "provider", "cache", "api", "mcp", "admin", "cli"];

export async function audit({ params, session, signal }) {
  const { open, live, ...filters } = params;
  const place = { ...filters, live };

  function inspect(id, record) {
    history.replaceState(null, "", href("audit", { ...place, open: id }));
    const drawer = showRequest(id, record, session);
    signal.addEventListener("abort", () => drawer.close());
    drawer.addEventListener("close", () => signal.aborted || history.replaceState(null, "", href("audit", place)));
  }

  const list = await listing(filters, live, inspect, signal).catch(problem);
  if (open && !signal.aborted) inspect(open);
  const views = VIEWS.map(([label, { verdict, event }]) =>
    [label, href("audit", { ...place, verdict, event }), filters.verdict === verdict && filters.event === event]);
  const tail = el("button.switch", {
    id: "live", role: "switch", "aria-checked": String(Boolean(live)), onclick: () => go("audit", { ...place, live: !live && "1" }),
  });
  return [
    heading("Audit", "Every decision, recorded before anything was dialled.", chainStatus()),
    el("div.views", segments("View", views), spanPicker(place, (span) => href("audit", span)), el("label.master", "Live", tail)),
    filterForm(place, session),
    el("section.card.records", { "aria-label": "Records" }, list),
  ];
}

function filterForm(place, session) {
  const choice = (name, label, options) =>
    field(label, select(name, [["", "any"], ...options.map((each) => [each, each])], place[name], { id: name }));
  const submit = (data) => go("audit", { ...place, ...Object.fromEntries([...data].map(([name, text]) => [name, text.trim()])) });
  return form("form.filters", submit,
    TYPED.map(([name, label, placeholder]) => field(label, input(name, { id: name, value: place[name], placeholder }))),
    choice("via", "Via", DOORS),
    choice("reason", "Reason", session.reasons.toSorted()),
    el("div.tools", el("button", { id: "filter" }, "Filter"), el("a.button.quiet", { href: href("audit") }, "Clear")));
}

async function listing(filters, live, inspect, signal) {
  const columns = [
    ["Time", (record) => el("time.muted", { datetime: record.time, title: record.time }, moment(record.time)), "time"],
    ["Outcome", outcome, "outcome"],
    ["Client", (record) => record.client ?? "–", "client"],
    ["Via", (record) => el("span.muted", record.via), "via"],
    ["What", (record) => el("button.opens.mono", { title: subject(record) }, subject(record)), "what"],
    ["Detail", (record) => el("span.muted", detail(record)), "detail"],
  ];
  const query = inOurZone(filters);
  const list = table(columns, []);
  const [body] = list.tBodies;
  const footer = el("div");
  const shown = new Set();
  const keyOf = ({ chain, seq }) => `${chain} ${seq}`;
  // A closing repeats its decision's row, and is shown with it in the request's tree.
  const isWanted = (record) => !shown.has(keyOf(record)) && (filters.event || record.event !== "close");
  const rowsOf = (records) => records.filter(isWanted).map((record) => {
    shown.add(keyOf(record));
    return tableRow(columns, record, { "data-key": keyOf(record), onclick: () => inspect(record.request_id, record) });
  });

  function append({ records, older }) {
    body.append(...rowsOf(records));
    const more = async () => append(await get("audit", { ...query, before: older }));
    list.hidden = !body.rows.length;
    if (older && !live) fill(footer, form("form.more", more, el("button", "Show older")));
    else fill(footer, list.hidden && empty(live ? "Waiting for a record that matches…" : "No record matches."));
  }

  async function tail(after) {
    const status = el("div");
    list.before(status);
    while (!signal.aborted) {
      try {
        const { records, cursor } = await get("audit", { ...query, after, limit: MAX_LIVE_ROWS });
        after = cursor;
        body.prepend(...rowsOf(records));
        for (const row of [...body.rows].slice(MAX_LIVE_ROWS)) {
          shown.delete(row.dataset.key);
          row.remove();
        }
        append({ records: [] });
        fill(status);
      } catch (error) {
        fill(status, problem(error));
      }
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  }

  const first = await get("audit", query);
  const whole = el("div", list, footer);
  append(first);
  if (live) tail(first.cursor);
  return whole;
}
