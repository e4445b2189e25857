// Getting the reply to a conversation's last turn.

import { asError, streamChat } from "./api.js";
import { requestFields } from "./settings.js";
import { conversations, save, store } from "./store.js";

/**
 * @import {Chunk, Progress} from "./api.js"
 * @import {Conversation, Turn} from "./store.js"
 * @typedef {{controller: AbortController, progress?: Progress}} Reply
 */

const SAVE_EVERY_MS = 2000;

/** @type {Map<Conversation, Reply>} Those under way. They go on while another chat is open. */
export const replies = new Map();
/** @type {WeakMap<Turn, Error>} */
export const failures = new WeakMap();

/**
 * @param {Conversation} conversation
 * @returns {object[]}
 */
function messagesOf({ settings, turns }) {
  const messages = turns.flatMap(({ question, reasoning, answer }) => {
    const thought = reasoning && { reasoning_content: reasoning };
    const asked = { role: "user", content: question };
    return answer ? [asked, { role: "assistant", content: answer, ...thought }] : [asked];
  });
  return settings.system ? [{ role: "system", content: settings.system }, ...messages] : messages;
}

/**
 * @param {Turn} turn
 * @param {Chunk} chunk
 * @returns {void}
 */
function extend(turn, { choices, timings }) {
  const { delta, finish_reason: reason } = choices?.[0] ?? {};
  turn.reasoning += delta?.reasoning_content ?? "";
  turn.answer += delta?.content ?? "";
  if (reason) turn.ending = reason === "length" ? "length" : "done";
  if (timings) turn.timings = timings;
}

/**
 * Adds a turn to `conversation`, and fills in its reply.
 * @param {Conversation} conversation
 * @param {string} question
 * @param {() => void} onChunk
 * @param {Turn} [retried] It comes back if no new answer does.
 * @returns {Promise<void>}
 */
export async function ask(conversation, question, onChunk, retried) {
  /** @type {Turn} */
  let turn = { question, reasoning: "", answer: "", ending: "unfinished" };
  /** @type {Reply} */
  const reply = { controller: new AbortController() };
  const { signal } = reply.controller;
  const { turns, settings } = conversation;
  turns.push(turn);
  replies.set(conversation, reply);
  save(conversation);
  try {
    const fields = { messages: messagesOf(conversation), ...requestFields(settings) };
    for await (const chunk of streamChat(fields, signal)) {
      if (signal.aborted) throw signal.reason;
      extend(turn, chunk);
      reply.progress = chunk.prompt_progress ?? reply.progress;
      const hasGrown = chunk.timings && Date.now() - conversation.updated > SAVE_EVERY_MS;
      if (hasGrown) save(conversation);
      onChunk();
    }
  } catch (error) {
    if (signal.aborted) turn.ending = "stopped";
    if (retried?.answer && !turn.answer) turn = turns[turns.length - 1] = retried;
    if (!signal.aborted) failures.set(turn, asError(error));
  }
  if (replies.delete(conversation)) save(conversation);
}

/**
 * Stops any reply in a conversation that is being deleted, without saving it.
 * @param {string} id
 * @returns {void}
 */
export function abandon(id) {
  for (const [conversation, { controller }] of replies) {
    if (conversation.id !== id) continue;
    replies.delete(conversation);
    controller.abort();
  }
}

// If another tab has changed one that is being replied to, saving it now makes it a copy.
store.addEventListener("change", () => {
  for (const it of replies.keys()) if (conversations.get(it.id) !== it) save(it);
});
// Leaving the page breaks the streams, so this is the last chance.
window.addEventListener("pagehide", () => {
  for (const conversation of replies.keys()) save(conversation);
});
