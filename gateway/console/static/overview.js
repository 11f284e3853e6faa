import { get } from "./api.js";
import { chart, meter } from "./chart.js";
import { el } from "./dom.js";
import { bytes, count, dollars, words } from "./format.js";
import { badge, card, empty, heading } from "./parts.js";
import { href } from "./place.js";
import { inOurZone, spanPicker } from "./spans.js";

const DECISIONS = [count, (each) => [["good", each.allowed], ["warn", each.would_deny], ["bad", each.refused]]];
const SENT = [bytes, (each) => [["plain", each.bytes_out]]];
const SPENT = [dollars, (each) => [["plain", each.cost]]];

export async function overview({ params }) {
  const filters = { since: "24h", ...params };
  const found = await get("overview", inOurZone(filters));
  const { total } = found;
  const records = (more) => href("audit", { ...filters, ...more });
  const figure = (label, value, more) => el("a", { href: records(more) }, label, el("b", value));

  function ranking(title, tallies, filter, [format, partsOf], nothing) {
    const sum = (tally) => partsOf(tally).reduce((all, [, amount]) => all + amount, 0);
    const row = (tally) =>
      el("li", el("a", { href: records({ [filter]: tally.name }), title: tally.name },
        el("span", { class: filter === "host" && "mono" }, filter === "reason" ? words(tally.name) : tally.name),
        el("span.number", format(sum(tally))),
        meter(partsOf(tally), sum(tallies[0]))));
    return card(title, null, tallies.length ? el("ol.ranking", tallies.map(row)) : empty(nothing));
  }

  const decided = total.allowed + total.refused + total.would_deny;
  return [
    heading("Overview", "What agents reached, and what was kept from them.", spanPicker(filters, (span) => href("overview", span))),
    el("section.card", { "aria-label": "Totals" },
      el("div.figures",
        figure(badge("good", "Allowed"), count(total.allowed), { verdict: "allow" }),
        figure(badge("bad", "Refused"), count(total.refused), { verdict: "deny" }),
        figure(badge("warn", "Would refuse"), count(total.would_deny), { verdict: "would_deny" }),
        figure(el("span", "Sent out"), bytes(total.bytes_out), { event: "close" }),
        figure(el("span", "Received"), bytes(total.bytes_in), { event: "close" }),
        figure(el("span", "Spend"), dollars(total.cost), { event: "request" })),
      decided ? chart(found.timeline, found.bucket, (since, until = filters.until) => records({ since, until }))
        : empty("No agent asked for anything in this span.")),
    el("div.rankings",
      ranking("Hosts", found.hosts, "host", DECISIONS, "No host was asked for."),
      ranking("Clients", found.clients, "client", DECISIONS, "No client called."),
      ranking("Reasons for refusal", found.reasons, "reason", DECISIONS, "Nothing was refused."),
      ranking("Bytes out, by host", found.hosts_by_bytes_out, "host", SENT, "Nothing was sent."),
      ranking("Bytes out, by client", found.clients_by_bytes_out, "client", SENT, "Nothing was sent."),
      ranking("Spend, by client", found.clients_by_cost, "client", SPENT, "Nothing was spent.")),
  ];
}
