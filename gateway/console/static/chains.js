// Whether the log is whole.

import { call, get } from "./api.js";
import { el, fill } from "./dom.js";
import { count, moment, plural } from "./format.js";
import { badge, later, notice, table, tell } from "./parts.js";

const TONES = { open: "good", interrupted: "warn", missing: "bad", unregistered: "bad" };
const COLUMNS = [
  ["Chain", (each) => el("code", each.chain), "wraps"],
  ["State", (each) => badge(TONES[each.state] ?? "plain", each.state)],
  ["Records", (each) => count(each.records), "number"],
  ["Last", (each) => each.last_time && moment(each.last_time), "number"],
];

export function chainStatus() {
  const status = el("span");
  get("audit/chains").then(
    ({ chains, problem }) => {
      const lost = chains.find(({ state }) => TONES[state] === "bad");
      const trouble = problem ?? (lost && `a chain is ${lost.state}`);
      fill(status, trouble ? badge("bad", trouble) : badge("plain", `${plural(chains.length, "chain")}, none missing`));
    },
    () => fill(status, badge("warn", "the chains cannot be read")));
  return [status, el("button", { onclick: verify }, "Verify the log")];
}

function verify() {
  async function result() {
    const { ok, records, chains, problems } = await call("POST", "audit/verify");
    if (ok) return notice("good", `Intact: ${plural(records, "record")} in ${plural(chains, "chain")} match their hashes.`);
    return notice("bad", el("strong", "The log has been altered."), problems.map(({ message }) => el("span", message)));
  }
  const chains = async () => table(COLUMNS, (await get("audit/chains")).chains);
  tell("Has the log been altered?", el("div", { role: "status" }, later(result, "Reading every record…")), later(chains));
}
