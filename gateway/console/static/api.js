// Calls to /admin/, and the page's half of the session.

const TOKEN = "egressgate-token";
const HEADER = "X-Console-Token";

export class ApiError extends Error {
  constructor(message, status = 0, tag = "") {
    super(message);
    Object.assign(this, { status, tag });
  }
}

async function send(method, path, headers, body) {
  let response;
  try {
    response = await fetch(`admin/${path}`, { method, headers, body: body && JSON.stringify(body) });
  } catch {
    throw new ApiError("The gateway cannot be reached.");
  }
  if (response.ok) return response;
  const { error, tag } = await response.json().catch(() => ({}));
  throw new ApiError(error ?? `The gateway answered ${response.status}.`, response.status, tag);
}

export async function call(method, path, body) {
  try {
    return await (await send(method, path, { [HEADER]: localStorage.getItem(TOKEN) }, body)).json();
  } catch (error) {
    if (error.status === 401) forget("The session has ended. Sign in again.");
    throw error;
  }
}

export const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);

export const hasSession = () => localStorage.getItem(TOKEN) !== null;

export async function signIn(key) {
  if (!/^[ -~]+$/.test(key)) throw new ApiError("A key is one line of printable ASCII.");
  const response = await send("POST", "session", { Authorization: `Bearer ${key}` });
  localStorage.setItem(TOKEN, response.headers.get(HEADER));
}

export async function signOut() {
  // Without our half the cookie is worthless, so failing to clear it does no harm.
  await send("DELETE", "session").catch(() => {});
  forget();
}

function forget(why) {
  localStorage.removeItem(TOKEN);
  dispatchEvent(new CustomEvent("signedout", { detail: why }));
}
