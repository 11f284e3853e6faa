import { ApiError, signIn } from "./api.js";
import { el } from "./dom.js";
import { field, form, input, notice } from "./parts.js";

const REFUSALS = {
  401: "That key is wrong, expired or revoked.",
  403: "That key has neither the admin scope nor the audit scope.",
};

export function login(enter, why) {
  async function submit(data) {
    try {
      await signIn(data.get("key").trim());
    } catch (error) {
      throw error.tag === "CROSS_ORIGIN" ? error : new ApiError(REFUSALS[error.status] ?? error.message);
    }
    await enter();
  }
  return el("main.login",
    el("h1.brand", el("img", { src: "static/mark.svg", alt: "" }), "egressgate"),
    form("form.card.stack", submit,
      why && notice("warn", why),
      field("Key", input("key", { type: "password", required: true }), "An admin key, or an audit key to read only."),
      el("button.primary", "Sign in")),
    el("p.muted", "To make one: ", el("code", "egressgate keys create NAME --scope admin")));
}
