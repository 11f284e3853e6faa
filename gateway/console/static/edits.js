// Changes to the settings, and what to say of each way in which one can end.

import { call } from "./api.js";
import { el } from "./dom.js";
import { copyable, notice, problem, tell, toast } from "./parts.js";
import { redraw } from "./place.js";

function report(outcome) {
  if (outcome.saved === false) {
    const stored = outcome.stored && el("p", "The key is stored, but nothing uses it yet.");
    tell("This change is yours to make", stored, el("p", outcome.why), copyable(outcome.change));
    return;
  }
  if (outcome.reloaded === false) {
    tell(outcome.saved ? "Saved, but not in force" : "The reload failed",
      el("p", "The last good settings stay in force."), el("pre", outcome.problem));
  } else {
    toast(outcome.saved ? "Saved, and in force." : outcome.stored ? "The key is stored." : "Reloaded.");
  }
  redraw();
}

export async function settingsCall(method, path, body) {
  try {
    return await call(method, path, body);
  } catch (error) {
    if (error.tag === "RELOAD_NEEDED") error.remedy = reloadButton();
    throw error;
  }
}

export const edit = async (method, path, body) => report(await settingsCall(method, path, body));

/** For a control that has no form in which to show an error. */
export const editNow = (method, path, body) =>
  edit(method, path, body).catch((error) => tell("Nothing was changed", problem(error, error.remedy)));

function reload(event) {
  event.target.closest("dialog")?.close();
  editNow("POST", "reload");
}

const reloadButton = () => el("button", { type: "button", onclick: reload }, "Reload the settings");

export const obstacleNotice = ({ obstacle }, session) =>
  session.may_edit && obstacle &&
  notice("warn", `${obstacle} Edits here are checked, and then shown for you to make.`, reloadButton());
