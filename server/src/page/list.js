// The list of conversations.

import { find, findAs, fromTemplate, patch, setText } from "./dom.js";
import { formatCount } from "./format.js";
import { uncoverChat } from "./panels.js";
import { abandon, replies } from "./reply.js";
import { conversations, remove, unreadable, unsaved } from "./store.js";
import { isReplyingElsewhere } from "./tabs.js";

/** @import {Conversation} from "./store.js" */

const TITLE_CHARACTERS = 80;
const WHEN = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const NOT_SAVED =
  "The browser's storage is full or switched off, so the chats marked “Not saved” last only as " +
  "long as this page. Download them, or delete others to make room.";

const list = find("#chats ul");

/**
 * @param {Conversation} conversation
 * @returns {string}
 */
export function titleOf({ turns }) {
  return turns[0]?.question.trim().slice(0, TITLE_CHARACTERS) ?? "New chat";
}

/**
 * @param {Conversation} conversation
 * @returns {string}
 */
function describe(conversation) {
  if (unsaved.has(conversation)) return "Not saved";
  if (replies.has(conversation) || isReplyingElsewhere(conversation.id)) return "Replying";
  return `${WHEN.format(conversation.updated)} · ${formatCount(conversation.turns.length, "turn")}`;
}

/**
 * @param {string} id
 * @param {string} openId
 * @returns {HTMLElement}
 */
function entry(id, openId) {
  const conversation = conversations.get(id);
  const item = fromTemplate("chat");
  item.dataset.id = id;
  find("[name=download]", item).hidden = !conversation;
  if (conversation) {
    const link = findAs("a", HTMLAnchorElement, item);
    link.href = `#${id}`;
    link.ariaCurrent = id === openId ? "page" : null;
    find(".title", item).textContent = titleOf(conversation);
    find(".note", item).textContent = describe(conversation);
  }
  return item;
}

/**
 * @param {Conversation} conversation
 * @returns {void}
 */
function download({ id, settings, turns }) {
  const sections = [
    ["System", settings.system],
    ...turns.flatMap((turn) => [
      ["You", turn.question],
      ["Reasoning", turn.reasoning],
      ["Model", turn.answer],
    ]),
  ];
  const text = sections.flatMap(([name, body]) => (body ? `## ${name}\n\n${body}\n\n` : []));
  const href = URL.createObjectURL(new Blob(text, { type: "text/markdown" }));
  Object.assign(document.createElement("a"), { href, download: `chat-${id}.md` }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {string} openId
 * @returns {void}
 */
export function showList(openId) {
  const newestFirst = [...conversations.values()].sort((a, b) => b.updated - a.updated);
  const wanted = new DocumentFragment();
  for (const id of [...newestFirst.map((it) => it.id), ...unreadable]) {
    wanted.append(entry(id, openId));
  }
  patch(list, wanted);
  setText(find("#storage-error"), unsaved.size ? NOT_SAVED : "");
}

list.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const id = target.closest("li")?.dataset.id ?? "";
  const conversation = conversations.get(id);
  const name = conversation ? `“${titleOf(conversation)}”` : "this chat";
  if (target.closest("a[href]")) uncoverChat();
  if (target.closest("[name=download]") && conversation) download(conversation);
  if (target.closest("[name=remove]") && confirm(`Delete ${name}?`)) {
    abandon(id);
    remove(id);
  }
});
