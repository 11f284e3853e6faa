// Checks a deployment with exa-js. See docs/api.md.

import { Exa, ExaError } from "exa-js";

// Given no URL or key, the SDK falls back on Exa's own service and on $EXA_API_KEY.
function required(name) {
  if (process.env[name]) return process.env[name];
  console.error(`Set ${name}.`);
  process.exit(1);
}

const BASE_URL = required("EGRESSGATE_URL").replace(/\/+$/, "");
const KEY = required("EGRESSGATE_API_KEY");
const QUERY = process.env.SMOKE_QUERY || "What causes spring tides?";
const PAGE_URL = process.env.SMOKE_PAGE_URL;
const REFUSED_URL = process.env.SMOKE_REFUSED_URL;
const REQUIRE_ALL = process.env.SMOKE_REQUIRE_ALL === "1";
const SCHEMA = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
const SHOWN_CHARACTERS = 100;

const exa = new Exa(KEY, BASE_URL);

class Failed extends Error {}
class Skipped extends Error {}

function expect(condition, problem) {
  if (!condition) throw new Failed(problem);
}

// As JSON in ASCII, so that no page can write to the terminal.
function inAscii(value) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escape);
}

// exa-js drops an error's tag, so a refused request is sent again by hand to read it.
async function unlessDisabled(path, body, call) {
  try {
    return await call();
  } catch (error) {
    if (![400, 403].includes(error.statusCode)) throw error;
    const headers = { "x-api-key": KEY, "content-type": "application/json" };
    const again = await fetch(BASE_URL + path, { method: "POST", headers, body: JSON.stringify(body) });
    const { tag } = await again.json();
    throw tag === "FEATURE_DISABLED" ? new Skipped(`${tag}: ${error.message}`) : error;
  }
}

function searched() {
  return unlessDisabled("/search", { query: QUERY }, () => exa.search(QUERY, { numResults: 3 }));
}

function answered(options) {
  return unlessDisabled("/answer", { query: QUERY, ...options }, () => exa.answer(QUERY, options));
}

function contentsOf(url, options) {
  return unlessDisabled("/contents", { urls: [url] }, () => exa.getContents([url], options));
}

function streamedSearch(outputSchema) {
  const options = { numResults: 3, outputSchema };
  const call = () => streamed(exa.streamSearch(QUERY, options));
  return unlessDisabled("/search", { query: QUERY, ...options }, call);
}

// On the real web some pages cannot be read, so one is enough.
function firstWithText(results) {
  expect(results.length, "there are no results");
  expect(results.every((each) => each.url && each.id), "a result has no URL or id");
  const read = results.find((each) => each.text?.trim());
  expect(read, "no result has text");
  return read;
}

async function pageUrl() {
  try {
    return PAGE_URL || firstWithText((await searched()).results).url;
  } catch (error) {
    throw error instanceof Skipped ? new Skipped("search is disabled, so set SMOKE_PAGE_URL") : error;
  }
}

async function streamed(stream) {
  let text = "";
  const citations = [];
  try {
    for await (const chunk of stream) {
      text += chunk.content ?? "";
      citations.push(...(chunk.citations ?? []));
    }
  } catch (error) {
    throw text ? new Failed(`broken off after ${text.length} characters: ${error}`) : error;
  }
  return cited(text, citations);
}

function cited(text, citations) {
  expect(text.trim(), "there is no text");
  expect(citations.length && citations.every((each) => each.url), "there are no citations");
  return text;
}

function matchingSchema(value) {
  expect(typeof value.answer === "string", "the output does not match the schema");
  return value;
}

async function refusal(call, status, named) {
  try {
    await call();
  } catch (error) {
    if (!(error instanceof ExaError && error.statusCode === status)) throw error;
    expect(error.message.includes(named), `the message does not name the ${named}: ${error.message}`);
    return `${status} ${error.message}`;
  }
  throw new Failed("the request was served");
}

async function failedStatus(url, tag) {
  const { results, statuses: [status] } = await contentsOf(url);
  expect(!results.length, "the page was served");
  const asExpected = status.id === url && status.status === "error" && status.error.tag === tag;
  expect(asExpected, `its status is ${JSON.stringify(status)}`);
  return tag;
}

const CHECKS = {
  async search() {
    const { results } = await searched();
    expect(results.length <= 3, "there are more results than were asked for");
    return firstWithText(results).text;
  },
  async contents() {
    const url = await pageUrl();
    const { results, statuses } = await contentsOf(url, { text: true, highlights: true });
    const served = statuses[0].id === url && statuses[0].status === "success";
    expect(served, `the statuses are ${JSON.stringify(statuses)}`);
    const page = firstWithText(results);
    expect(page.highlights?.length, "there are no highlights");
    return page.text;
  },
  async similar() {
    const url = await pageUrl();
    const call = () => exa.findSimilar(url, { numResults: 3 });
    const { results } = await unlessDisabled("/findSimilar", { url }, call);
    expect(results.every((each) => each.url !== url), "the page itself is listed");
    return firstWithText(results).text;
  },
  async answer() {
    const { answer, citations } = await answered();
    return cited(answer, citations);
  },
  "answer with a schema": async () => matchingSchema((await answered({ outputSchema: SCHEMA })).answer),
  "streamed answer": () =>
    unlessDisabled("/answer", { query: QUERY }, () => streamed(exa.streamAnswer(QUERY))),
  "streamed search": () => streamedSearch({ type: "text" }),
  "streamed search with a schema": async () => matchingSchema(JSON.parse(await streamedSearch(SCHEMA))),
  "wrong key": () => refusal(() => new Exa("not-a-key", BASE_URL).search(QUERY), 401, "key"),
  "bad request": () =>
    unlessDisabled("/search", { query: "" }, () => refusal(() => exa.search(""), 400, "query")),
  "unsupported url": () => failedStatus(`${BASE_URL.replace(/^\w+/, "ftp")}/`, "UNSUPPORTED_URL"),
  "refused url"() {
    if (!REFUSED_URL) throw new Skipped("set SMOKE_REFUSED_URL");
    return failedStatus(REFUSED_URL, "BLOCKED_DESTINATION");
  },
};

// Words on the command line choose checks by name.
for (const [name, check] of Object.entries(CHECKS)) {
  if (!process.argv.slice(2).every((word) => name.includes(word))) continue;
  let verdict = "ok";
  let detail;
  try {
    const value = await check();
    detail = typeof value === "string" ? value.slice(0, SHOWN_CHARACTERS) : value;
  } catch (error) {
    verdict = error instanceof Skipped && !REQUIRE_ALL ? "skip" : "FAIL";
    detail = [error.statusCode, error.message, error.cause?.message].filter(Boolean).join(" ");
  }
  console.log(`${verdict.padEnd(4)} exa-js: ${name}: ${inAscii(detail)}`);
  if (verdict === "FAIL") process.exitCode = 1;
}
