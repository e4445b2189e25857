// Calls to the server.

import { key, showKeyForm } from "./key.js";

/**
 * @typedef {{total: number, cache: number, processed: number, time_ms: number}} Progress
 * @typedef {{cache_n: number, prompt_n: number, prompt_per_second: number | null,
 *   predicted_n: number, predicted_per_second: number | null}} Timings
 * @typedef {object} Chunk
 * @property {{delta?: {content?: string, reasoning_content?: string}, finish_reason?: string}[]} [choices]
 * @property {Progress} [prompt_progress]
 * @property {Timings} [timings]
 */

const TIMEOUT_MS = 10_000;
// Browsers open six connections to a host, and the status and Markdown need one each.
const MOST_STREAMS = 4;
// Those of 429 and 503, which within a stream have no status.
const PASSING_CODES = ["rate_limit_exceeded", "service_unavailable"];

let streams = 0;
let requests = 0;
/** The number of the latest request that has been answered. */
let latestAnswered = 0;
/** @type {(() => void)[]} */
const waitingForStream = [];

/**
 * Fires "activity" when the status is worth fetching at once, "reached" whenever it has been
 * fetched, and "ready" when the server is back or has become idle.
 */
export const server = new EventTarget();

/** A failure that a server which is ready has put behind it. */
export class Passing extends Error {}

/** The server answered 401. */
export class KeyNeeded extends Passing {}

/** The request itself is at fault, so it would be refused again. */
export class Refused extends Error {}

/**
 * @param {{message: string, type?: string, code?: string}} error As the server sends it.
 * @returns {Error}
 */
function failureOf({ message, type, code = "" }) {
  if (PASSING_CODES.includes(code)) return new Passing(message);
  return type === "invalid_request_error" ? new Refused(message) : new Error(message);
}

/**
 * @param {unknown} error
 * @returns {Error}
 */
export function asError(error) {
  return error instanceof Error ? error : new Error(String(error));
}

/**
 * Fetches with the key, and throws unless the answer is a success.
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 * @param {AbortSignal | null} [signal]
 * @returns {Promise<Response>}
 */
async function request(path, body, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  const [sentKey, number] = [key, ++requests];
  const response = await fetch(path, {
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    cache: "no-store",
    signal,
  }).catch(() => {
    throw new Passing("Cannot reach the server");
  });
  const refused = response.status === 401;
  // A late refusal of the old key says nothing about the new one.
  if (refused && sentKey !== key) return request(path, body, signal);
  latestAnswered = Math.max(latestAnswered, number);
  // An overtaken answer must not hide the form, or the rest of a key would go into the message.
  if (number === latestAnswered) showKeyForm(refused);
  if (refused) throw new KeyNeeded("Key needed");
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw failureOf(answer?.error ?? { message: `The server answered ${response.status}` });
}

/**
 * Yields the data of each server-sent event. The server gives an event one data line.
 * @param {Response} response
 * @returns {AsyncGenerator<string>}
 */
async function* eventData(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (;;) {
    const piece = await reader?.read().catch(() => null);
    if (!piece || piece.done) return;
    const lines = (unfinishedLine + piece.value).split("\n");
    unfinishedLine = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) yield line.slice("data:".length).trim();
    }
  }
}

/** @returns {Promise<import("./status.js").Status>} */
export async function fetchStatus() {
  return (await request("status")).json();
}

/** @returns {Promise<import("./settings.js").Props>} */
export async function fetchProps() {
  return (await request("props")).json();
}

/**
 * @param {string[]} texts
 * @returns {Promise<(string | null)[]>} Sanitised HTML, or null for a text to be shown as it is.
 */
export async function renderMarkdown(texts) {
  return (await (await request("markdown", { texts })).json()).html;
}

/** @returns {Promise<void>} */
export async function unload() {
  await request("unload", {}, null);
}

/**
 * Yields the chunks of a reply, and throws if it does not reach its end.
 * @param {object} fields
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(fields, signal) {
  while (streams === MOST_STREAMS) {
    await new Promise((resume, stop) => {
      waitingForStream.push(() => resume(null));
      signal.addEventListener("abort", stop);
    });
  }
  streams++;
  try {
    const body = { ...fields, stream: true, return_progress: true, timings_per_token: true };
    const response = await request("v1/chat/completions", body, signal);
    server.dispatchEvent(new Event("activity"));
    let complete = false;
    for await (const data of eventData(response)) {
      // Read on after [DONE], so that the connection can be used again.
      complete ||= data === "[DONE]";
      if (complete) continue;
      const chunk = JSON.parse(data);
      if (chunk.error) throw failureOf(chunk.error);
      yield chunk;
    }
    if (!complete) throw new Passing("The connection was lost");
  } finally {
    streams--;
    for (const resume of waitingForStream.splice(0)) resume();
    server.dispatchEvent(new Event("activity"));
  }
}
