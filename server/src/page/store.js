// Conversations in localStorage, an item each, so that tabs meet only when they change the same one.

import { attempt, read, write } from "./storage.js";

/**
 * @typedef {object} Turn
 * @property {string} question
 * @property {string} reasoning
 * @property {string} answer
 * @property {"done" | "length" | "stopped" | "unfinished" | "refused"} ending
 * @property {import("./api.js").Timings} [timings]
 *
 * @typedef {object} Settings Only what the user has changed.
 * @property {string} [system]
 * @property {boolean} [thinking]
 * @property {Record<string, number>} [sampling]
 *
 * @typedef {{id: string, updated: number, settings: Settings, turns: Turn[]}} Conversation
 */

const VERSION = 1;
const PREFIX = "lodger-chat-";

/** Fires "change". */
export const store = new EventTarget();
/** @type {Map<string, Conversation>} */
export const conversations = new Map();
/** @type {Set<string>} The ids of items of another version, or damaged. They are left as they are. */
export const unreadable = new Set();
/** @type {Set<Conversation>} Those that storage had no room for. */
export const unsaved = new Set();
/** @type {WeakMap<Conversation, string>} The item as each was last read from it or written to it. */
const items = new WeakMap();

/** @returns {string} */
function newId() {
  return Date.now().toString(36) + Math.random().toString(36).slice(2, 8);
}

/**
 * @param {string} id
 * @param {string} item
 * @returns {Conversation | null}
 */
function parse(id, item) {
  const { version, updated, settings, turns } = JSON.parse(item);
  /** @param {Turn} turn */
  const isWhole = (turn) =>
    [turn.question, turn.reasoning, turn.answer].every((text) => typeof text === "string");
  const isKnown = version === VERSION && Number.isFinite(updated) && settings;
  return isKnown && turns.every(isWhole) ? { id, updated, settings, turns } : null;
}

/**
 * @param {string} key
 * @returns {void}
 */
function load(key) {
  if (!key.startsWith(PREFIX)) return;
  const id = key.slice(PREFIX.length);
  const item = read("localStorage", key);
  const known = conversations.get(id);
  if (known && items.get(known) === item) return;
  if (known && unsaved.has(known)) put(known);
  conversations.delete(id);
  unreadable.delete(id);
  if (item === null) return;
  const conversation = attempt(() => parse(id, item));
  if (conversation) {
    conversations.set(id, conversation);
    items.set(conversation, item);
  } else unreadable.add(id);
}

/**
 * @param {Conversation} conversation It takes a new id if another tab has changed its item.
 * @returns {void}
 */
function put(conversation) {
  if (read("localStorage", PREFIX + conversation.id) !== (items.get(conversation) ?? null)) {
    if (conversations.get(conversation.id) === conversation) conversations.delete(conversation.id);
    conversation.id = newId();
    items.delete(conversation);
  }
  const { id, ...rest } = conversation;
  const item = JSON.stringify({ version: VERSION, ...rest });
  conversations.set(id, conversation);
  if (write("localStorage", PREFIX + id, item)) {
    items.set(conversation, item);
    unsaved.delete(conversation);
  } else unsaved.add(conversation);
}

/**
 * Room may have been made, so this also tries again what did not fit.
 * @returns {void}
 */
function announce() {
  for (const conversation of unsaved) put(conversation);
  store.dispatchEvent(new Event("change"));
}

/**
 * @param {Settings} settings
 * @param {Turn[]} [turns]
 * @returns {Conversation} One that is not saved yet.
 */
export function create(settings, turns = []) {
  return structuredClone({ id: newId(), updated: Date.now(), settings, turns });
}

/**
 * @param {Conversation} conversation
 * @returns {void}
 */
export function save(conversation) {
  conversation.updated = Date.now();
  unsaved.add(conversation);
  announce();
}

/**
 * @param {Conversation} conversation
 * @returns {boolean} Whether it was stored, and another tab has deleted it since.
 */
export function isDeleted(conversation) {
  return items.has(conversation) && read("localStorage", PREFIX + conversation.id) === null;
}

/**
 * @param {string} id
 * @returns {void}
 */
export function remove(id) {
  const conversation = conversations.get(id);
  if (conversation) unsaved.delete(conversation);
  conversations.delete(id);
  unreadable.delete(id);
  write("localStorage", PREFIX + id, "");
  announce();
}

window.addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(PREFIX)) return;
  load(key);
  announce();
});
window.addEventListener("beforeunload", (event) => {
  if (unsaved.size) event.preventDefault();
});
for (const key of attempt(() => Object.keys(localStorage)) ?? []) load(key);
