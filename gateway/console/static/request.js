// One request, and everything that it caused.

import { get } from "./api.js";
import { el } from "./dom.js";
import { date, clock } from "./format.js";
import { dialog, later, notice } from "./parts.js";
import { href } from "./place.js";
import { detail, outcome, subject, traffic } from "./records.js";

/** A record with no request id has no tree, and is shown alone. */
export function showRequest(id, record, session) {
  const load = async () => {
    const tree = id ? (await get(`audit/requests/${encodeURIComponent(id)}`)).tree : [{ kind: record.event, record, children: [] }];
    const alone = tree.length === 1 && !tree[0].children.length;
    return [summary(tree[0].record), branches(tree, session, alone)];
  };
  const drawer = dialog(id ? "Request" : "Record", el("button.close", { onclick: () => drawer.close() }, "Close"), later(load));
  drawer.classList.add("drawer");
  drawer.setAttribute("closedby", "any");
  return drawer;
}

const facts = (pairs) =>
  el("dl.facts", pairs.filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => [el("dt", name), el("dd", typeof value === "object" ? JSON.stringify(value) : String(value))]));

const summary = ({ time, client, org, user, request_id: id }) =>
  facts([["When", `${date(time)}, ${clock(time)}`], ["Client", client], ["Organisation", org], ["Claims to act for", user], ["Id", id]]);

const branches = (nodes, session, open) =>
  nodes.length > 0 && el("ul.tree", nodes.map(({ kind, record, close, explanation, children }) =>
    el("li",
      el("details", { open },
        el("summary", outcome(record), el("span.mono", subject(record)),
          el("small.muted", [kind, detail(record), close && traffic(close)].filter(Boolean).join(" · "))),
        explanation && open && why(explanation, session),
        facts(Object.entries(record))),
      explanation && !open && why(explanation, session),
      branches(children, session))));

function why({ sentence, rule, setting, remedy }, session) {
  const [, policy, list] = setting?.match(/^policies\.(.+)\.(allow|allow_private)$/) ?? [];
  return notice("warn",
    el("span", el("strong", "Why: "), `${sentence}. `, remedy && [el("strong", "To allow it: "), `${remedy}.`]),
    session.may_edit && rule && policy &&
      el("a.button", { href: href("policies", { policy, list, add: rule }) }, "Try this rule"));
}
