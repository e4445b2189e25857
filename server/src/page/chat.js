// The open conversation. Its id is the address's fragment, so reloads and Back find it.

import { Passing, server } from "./api.js";
import { focusComposer, showReplying, startComposer } from "./composer.js";
import { find } from "./dom.js";
import { followEnd } from "./follow.js";
import { showList, titleOf } from "./list.js";
import { uncoverChat } from "./panels.js";
import { ask, failures, replies } from "./reply.js";
import { lastSettings, settingsForm, showSettings } from "./settings.js";
import { conversations, create, remove, save, store } from "./store.js";
import { isReplyingElsewhere } from "./tabs.js";
import { TurnView } from "./turn.js";

/** @import {Conversation, Turn} from "./store.js" */

/** @type {TurnView[]} */
const views = [];
let current = create({});
/** The address's fragment, as it was last read or written. */
let knownFragment = "";

/**
 * @param {number} index
 * @param {Turn} turn
 * @returns {TurnView}
 */
function addView(index, turn) {
  const view = new TurnView(turn, {
    redo: (question) => redo(index, question),
    remove: () => removeTurn(index),
  });
  views.push(view);
  find("#turns").append(view.element);
  return view;
}

/**
 * @param {number} index
 * @returns {void}
 */
function showTurn(index) {
  const isLast = index === current.turns.length - 1;
  const reply = replies.get(current);
  const turn = isLast && reply ? reply.turn : current.turns[index];
  if (!turn) return;
  const view = views[index] ?? addView(index, turn);
  view.show(turn, isLast, reply, isLast && isReplyingElsewhere(current.id));
}

/**
 * @param {number} count
 * @returns {void}
 */
function keepViews(count) {
  for (const view of views.splice(count)) view.element.remove();
}

/**
 * @param {string} fragment
 * @returns {void}
 */
function showAddress(fragment) {
  // Back or a link changes the address some time before "hashchange", and that must not be undone.
  if (location.hash !== knownFragment || fragment === knownFragment) return;
  history.replaceState(null, "", fragment || location.pathname);
  knownFragment = fragment;
}

/** @returns {void} */
function show() {
  const { id, turns, settings } = current;
  showAddress(turns.length ? `#${id}` : "");
  document.title = turns.length ? `${titleOf(current)} – lodger` : "lodger";
  keepViews(turns.length);
  for (const index of turns.keys()) showTurn(index);
  showReplying(replies.has(current));
  showSettings(settings);
  showList(id);
}

/**
 * @param {Conversation} [conversation] A new one unless given.
 * @returns {void}
 */
function open(conversation = create(lastSettings())) {
  current = conversation;
  keepViews(0);
  show();
  followEnd();
  focusComposer();
}

/**
 * Leaves the open conversation in the history.
 * @param {Conversation} [conversation]
 * @returns {void}
 */
function visit(conversation) {
  if (current.turns.length) history.pushState(null, "");
  open(conversation);
}

/**
 * @param {string} question
 * @param {Turn} [retried]
 * @returns {void}
 */
function send(question, retried) {
  // Storage passes a write on after a delay, within which that tab could overwrite this turn.
  if (isReplyingElsewhere(current.id)) {
    const index = retried ? current.turns.indexOf(retried) : -1;
    visit(create(current.settings, current.turns));
    retried = current.turns[index];
  }
  for (const turn of current.turns) failures.delete(turn);
  focusComposer();
  void ask(current, question, () => showTurn(current.turns.length - 1), retried);
  followEnd();
}

/**
 * Asks again from a turn. If later turns or the reply to another question would be lost, it does
 * so in a copy.
 * @param {number} index
 * @param {string} question
 * @returns {void}
 */
function redo(index, question) {
  const { settings, turns } = current;
  const old = turns[index];
  const isLast = index === turns.length - 1;
  if (isLast && !old?.answer && !old?.reasoning) turns.pop();
  else if (!isLast || old?.question !== question) visit(create(settings, turns.slice(0, index)));
  send(question, current.turns[index]);
}

/**
 * @param {number} index
 * @returns {void}
 */
function removeTurn(index) {
  if (!confirm("Delete this message and its reply?")) return;
  if (current.turns.length === 1) {
    remove(current.id);
    return;
  }
  for (const turn of current.turns) failures.delete(turn);
  current.turns.splice(index, 1);
  keepViews(index);
  save(current);
}

/** @returns {void} */
function openFromAddress() {
  knownFragment = location.hash;
  open(conversations.get(knownFragment.slice(1)));
}

store.addEventListener("change", () => {
  // Another tab may have changed it, and any tab may have deleted it.
  if (current.turns.length && !replies.has(current)) {
    current = conversations.get(current.id) ?? create(lastSettings());
  }
  show();
});
settingsForm.addEventListener("change", () => {
  if (current.turns.length) save(current);
});
server.addEventListener("ready", () => {
  for (const turn of [...conversations.values()].flatMap((it) => it.turns)) {
    if (failures.get(turn) instanceof Passing) failures.delete(turn);
  }
  show();
});
find("#new-chat").addEventListener("click", () => {
  uncoverChat();
  visit();
});
window.addEventListener("hashchange", openFromAddress);
startComposer({ send, stop: () => replies.get(current)?.controller.abort() });
openFromAddress();
