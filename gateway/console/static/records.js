// A record of any kind, in a few words.

import { authority, bytes, duration, plural, words } from "./format.js";
import { badge, verdict } from "./parts.js";

export function outcome(record) {
  if (record.verdict) return verdict(record.verdict);
  if (record.event === "request") return badge(record.status < 400 ? "good" : "bad", `HTTP ${record.status}`);
  if (record.event === "close") return badge(record.error ? "bad" : "plain", "closed");
  return badge("plain", record.event);
}

export function subject(record) {
  if (record.event === "admin") return words(record.action);
  return record.route ?? record.url ?? (record.host ? authority(record) : record.peer && `from ${record.peer}`) ?? "–";
}

export const traffic = (close) =>
  `${bytes(close.bytes_out)} out, ${bytes(close.bytes_in)} in, ${duration(close.duration_ms)}` +
  (close.error ? `, ${words(close.error)}` : "");

export function grounds({ reason, rule }) {
  const why = reason === "allowed" ? "rule" : words(reason ?? "");
  return rule ? `${why} ${rule}` : reason !== "allowed" && why;
}

export function detail(record) {
  const { event, reason, count } = record;
  const facts = {
    close: () => [traffic(record)],
    admin: () => [record.name ?? record.org, Object.keys(record.changes ?? {}).join(", ")],
    request: () => [reason ? words(reason) : record.tag, record.provider, record.duration_ms >= 0 && duration(record.duration_ms)],
  }[event]?.() ?? [grounds(record)];
  return [...facts, count && plural(count, "time")].filter(Boolean).join(" · ");
}
