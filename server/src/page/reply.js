// Getting the reply to a conversation's last turn.

import { asError, Refused, streamChat } from "./api.js";
import { requestFields } from "./settings.js";
import { conversations, create, isDeleted, remove, save, store } from "./store.js";
import { tellTabs } from "./tabs.js";

/**
 * @import {Chunk, Progress} from "./api.js"
 * @import {Conversation, Settings, Turn} from "./store.js"
 * @typedef {{turn: Turn, controller: AbortController, progress?: Progress}} Reply
 */

const SAVE_EVERY_MS = 2000;
const NO_NEW_ANSWER = "The new reply had no answer, so the old one is kept";

/** @type {Map<Conversation, Reply>} Those under way. They go on while another chat is open. */
export const replies = new Map();
/** @type {WeakMap<Turn, Error>} */
export const failures = new WeakMap();

/**
 * @param {Settings} settings
 * @param {Turn[]} turns
 * @returns {object[]}
 */
function messagesOf(settings, turns) {
  const messages = turns.flatMap(({ question, reasoning, answer, ending }) => {
    if (ending === "refused") return [];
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
 * Saves a conversation that is being replied to, unless another tab has deleted it.
 * @param {Conversation} conversation
 * @returns {void}
 */
function keep(conversation) {
  if (isDeleted(conversation)) {
    abandon(conversation.id);
    remove(conversation.id);
  } else save(conversation);
}

/**
 * Ends a retry. If its answer broke off, the old one lives on in a copy of the conversation.
 * @param {Conversation} conversation
 * @param {Turn} old
 * @param {Turn} turn
 * @returns {void}
 */
function settle({ settings, turns }, old, turn) {
  if (!turn.answer) {
    if (turn.ending !== "stopped") failures.set(old, failures.get(turn) ?? Error(NO_NEW_ANSWER));
    return;
  }
  if (turn.ending === "stopped" || turn.ending === "unfinished") save(create(settings, turns));
  turns[turns.length - 1] = turn;
}

/**
 * Adds a turn to `conversation`, and fills in its reply.
 * @param {Conversation} conversation
 * @param {string} question
 * @param {() => void} onChunk
 * @param {Turn} [retried] The last turn. It stays stored until the new reply has ended.
 * @returns {Promise<void>}
 */
export async function ask(conversation, question, onChunk, retried) {
  /** @type {Turn} */
  const turn = { question, reasoning: "", answer: "", ending: "unfinished" };
  /** @type {Reply} */
  const reply = { turn, controller: new AbortController() };
  const { signal } = reply.controller;
  const { turns, settings } = conversation;
  if (!retried) turns.push(turn);
  replies.set(conversation, reply);
  save(conversation);
  try {
    const messages = messagesOf(settings, [...turns.slice(0, -1), turn]);
    for await (const chunk of streamChat({ messages, ...requestFields(settings) }, signal)) {
      if (signal.aborted) throw signal.reason;
      extend(turn, chunk);
      reply.progress = chunk.prompt_progress ?? reply.progress;
      const hasGrown = chunk.timings && Date.now() - conversation.updated > SAVE_EVERY_MS;
      if (hasGrown) keep(conversation);
      onChunk();
    }
  } catch (error) {
    if (signal.aborted) turn.ending = "stopped";
    else failures.set(turn, asError(error));
    if (error instanceof Refused && !turn.answer) turn.ending = "refused";
  }
  if (!replies.has(conversation)) return;
  if (retried) settle(conversation, retried, turn);
  if (replies.delete(conversation)) keep(conversation);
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
  for (const it of replies.keys()) if (conversations.get(it.id) !== it) keep(it);
  tellTabs([...replies.keys()].map((it) => it.id));
});
// Leaving the page breaks the streams, so this is the last chance.
window.addEventListener("pagehide", () => {
  for (const conversation of replies.keys()) keep(conversation);
  tellTabs([]);
});
