// Spans of time, as the URL holds them.

import { el } from "./dom.js";

const SPANS = [
  ["15 min", "15m"], ["Hour", "1h"], ["Day", "24h"], ["Yesterday", "yesterday", "today"], ["Week", "7d"], ["Month", "30d"],
];
const DAYS_AGO = new Map([["today", 0], ["yesterday", 1]]);

/** `choices` are [label, href, whether it is the present one]. */
export const segments = (label, choices) =>
  el("nav.segments", { "aria-label": label },
    choices.map(([text, href, current]) =>
      el("a", { id: `${label} ${text}`.replaceAll(" ", "-"), href, "aria-current": current && "true" }, text)));

export const spanPicker = (params, link) =>
  segments("Span", SPANS.map(([label, since, until]) =>
    [label, link({ ...params, since, until }), params.since === since && params.until === until]));

/** The gateway would take a day or a time with no zone in its own zone, and not the operator's. */
function zoned(when) {
  if (DAYS_AGO.has(when)) {
    const now = new Date();
    return new Date(now.getFullYear(), now.getMonth(), now.getDate() - DAYS_AGO.get(when)).toISOString();
  }
  const [, day, time = "00:00"] = when.match(/^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+))?$/) ?? [];
  return (day && new Date(`${day}T${time}`).toJSON()) ?? when;
}

export const inOurZone = ({ since = "", until = "", ...rest }) => ({ ...rest, since: zoned(since), until: zoned(until) });
