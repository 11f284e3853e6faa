// The frame around the pages, and which of them is shown.

import { get, hasSession, signOut } from "./api.js";
import { audit } from "./audit.js";
import { el, fill } from "./dom.js";
import { keys } from "./keys.js";
import { login } from "./login.js";
import { overview } from "./overview.js";
import { badge, empty, problem } from "./parts.js";
import { here, href } from "./place.js";
import { policies } from "./policies.js";
import { providers } from "./providers.js";

const PAGES = new Map([
  ["overview", ["Overview", overview]],
  ["audit", ["Audit", audit]],
  ["policies", ["Policies", policies]],
  ["providers", ["Providers", providers]],
  ["keys", ["Keys and wallets", keys]],
]);

const app = document.getElementById("app");
const main = el("main");
const nav = el("nav", { "aria-label": "Pages" });
let session = null;
let visit = new AbortController();

const retry = (onclick) => el("button", { onclick }, "Try again");

async function enter() {
  try {
    session = await get("session");
  } catch (error) {
    if (hasSession()) fill(app, fill(main, problem(error, retry(enter), leave())));
    return;
  }
  const brand = el("a.brand", { href: href("overview") }, el("img", { src: "static/mark.svg", alt: "" }), "egressgate");
  const who = el("div.who", !session.may_edit && badge("plain", "read only"), el("span", session.name), leave());
  fill(app, el("header.bar", el("div", brand, nav, who)), fill(main, el("p.empty", "Loading…")));
  await show();
}

const leave = () => el("button.quiet", { onclick: signOut }, "Sign out");

async function show() {
  if (!session) return;
  visit.abort();
  const { signal } = (visit = new AbortController());
  const { page, params } = here();
  const [title, draw] = PAGES.get(page) ?? ["Not found", () => empty("There is no such page.")];
  if (main.dataset.page !== page) {
    document.title = `${title} · egressgate`;
    const hadFocus = nav.contains(document.activeElement);
    fill(nav, [...PAGES].map(([name, [label]]) =>
      el("a", { href: href(name), "aria-current": name === page && "page" }, label)));
    if (hadFocus) nav.querySelector("[aria-current]")?.focus();
  }
  main.ariaBusy = "true";
  let content;
  try {
    content = await draw({ params, session, signal });
  } catch (error) {
    content = problem(error, retry(show));
  }
  if (signal.aborted) return;
  const focused = document.activeElement?.id;
  if (main.dataset.page !== page) scrollTo(0, 0);
  fill(main, content).dataset.page = page;
  main.ariaBusy = null;
  // A control with an id keeps the keyboard's focus when its page is drawn again.
  if (focused) document.getElementById(focused)?.focus();
}

function showLogin(why) {
  session = null;
  visit.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(app, login(enter, why)).querySelector("input").focus();
}

addEventListener("hashchange", show);
addEventListener("redraw", show);
addEventListener("signedout", (event) => showLogin(event.detail));
if (hasSession()) enter();
else showLogin();
