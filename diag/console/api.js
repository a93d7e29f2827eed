// Calls to the host's routes. Paths are relative, so that a proxy may put the page under a prefix.
import { redraw } from "./signals.js";

const TOKEN_KEY = "weir.token";
const PATIENCE_MS = 20_000;

// A browser that blocks site data throws here. The token then lasts until the page is reloaded.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export const session = { token: withStorage((tab) => tab.getItem(TOKEN_KEY)), locked: false };

export function setToken(token) {
  withStorage((tab) => token ? tab.setItem(TOKEN_KEY, token) : tab.removeItem(TOKEN_KEY));
  session.token = token;
}

// `status` is 0 when no answer came.
const failure = (status, message) => Object.assign(new Error(message), { status });

async function exchange(path, options) {
  try {
    const reply = await fetch(path, options);
    return { status: reply.status, ok: reply.ok, text: await reply.text() };
  } catch (error) {
    const late = error.name === "TimeoutError" || error.name === "AbortError";
    throw failure(0, late ? "The host did not answer in time." : "The host cannot be reached.");
  }
}

function messageOf({ status, text }) {
  try {
    return JSON.parse(text).message ?? `HTTP status ${status}.`;
  } catch {
    return `HTTP status ${status}.`;
  }
}

async function call(method, path, body, patienceMs) {
  const { token } = session;
  const headers = {};
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";
  const signal = AbortSignal.timeout(patienceMs);
  const reply = await exchange(path, { method, headers, body: JSON.stringify(body), signal });
  if (reply.status === 401 && token === session.token) {
    session.locked = true;
    redraw();
  }
  if (!reply.ok) throw failure(reply.status, messageOf(reply));
  return reply.text ? JSON.parse(reply.text) : null;
}

export const get = (path, patienceMs = PATIENCE_MS) => call("GET", path, undefined, patienceMs);

export const post = (path, body) => call("POST", path, body, 3 * PATIENCE_MS);

// The answer of all hosts to a /diag subquery about one datastream.
export async function subquery(stream, name) {
  const query = { q: "allStatus", format: "json", type: "connector", scope: stream.connector };
  const parameters = Object.entries({ ...query, content: name, datastream: stream.name })
    .map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return (await get(`diag?${parameters.join("&")}`)).elements[0].status;
}
