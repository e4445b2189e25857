// Calls to the server, and the key that they may need.

const KEY_ITEM = "lodger-api-key";
const STATUS_TIMEOUT_MS = 10_000;

const keyForm = document.getElementById("key-form");
const keyField = document.getElementById("key");
const keyReason = document.getElementById("key-reason");

/** Fires "change" when the status is worth fetching again at once. */
export const activity = new EventTarget();

/** The server answered 401. */
export class KeyNeeded extends Error {}

/** The server did not answer. */
export class Unreachable extends Error {}

let key = sessionStorage.getItem(KEY_ITEM);
let model;

keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  key = keyField.value.trim();
  sessionStorage.setItem(KEY_ITEM, key);
  keyForm.reset();
  keyForm.hidden = true;
  announceActivity();
});

/** @returns {void} */
function announceActivity() {
  activity.dispatchEvent(new Event("change"));
}

/** @returns {void} */
function askForKey() {
  if (!keyForm.hidden) return;
  keyForm.hidden = false;
  keyReason.textContent = key ? "That key was refused." : "This server needs a key.";
  keyField.focus();
}

/**
 * Fetches with the key, and throws unless the answer is a success.
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function request(path, options) {
  const sentKey = key;
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Unreachable("Cannot reach the server.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    // A late refusal of the old key says nothing about the new one.
    if (sentKey !== key) return request(path, options);
    askForKey();
    throw new KeyNeeded("Enter the API key, then try again.");
  }
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `The server answered ${response.status}.`);
}

/**
 * Yields the data of each server-sent event. The server gives an event one data line.
 * @param {Response} response
 * @returns {AsyncGenerator<string>}
 */
async function* eventData(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedLine = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (unfinishedLine + value).split("\n");
    unfinishedLine = lines.pop();
    for (const line of lines) {
      if (line.startsWith("data:")) yield line.slice("data:".length).trim();
    }
  }
}

/** @returns {Promise<import("./status.js").Status>} */
export async function fetchStatus() {
  const response = await request("status", { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) });
  const status = await response.json();
  model = status.model;
  return status;
}

/** @returns {Promise<void>} */
export async function unload() {
  try {
    await request("unload", { method: "POST" });
  } finally {
    announceActivity();
  }
}

/**
 * Yields the chunks of a reply, and throws if it does not reach its end.
 * @param {object[]} messages
 * @param {boolean} thinking
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<object>}
 */
export async function* streamChat(messages, thinking, signal) {
  try {
    const response = await request("v1/chat/completions", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({
        model,
        messages,
        stream: true,
        stream_options: { include_usage: true },
        chat_template_kwargs: { enable_thinking: thinking },
      }),
      signal,
    });
    announceActivity();
    let complete = false;
    for await (const data of eventData(response)) {
      // Read on after [DONE], so that the connection can be used again.
      complete ||= data === "[DONE]";
      if (complete) continue;
      const chunk = JSON.parse(data);
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
    if (!complete) throw new Error("The connection was lost before the reply ended.");
  } finally {
    announceActivity();
  }
}
