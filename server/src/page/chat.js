// The conversation. Text from the user or the model only ever goes into text nodes.

import { streamChat } from "./api.js";

/**
 * @typedef {{role: string, content: string, reasoning_content?: string}} Message
 * @typedef {{prompt_tokens: number, completion_tokens: number,
 *   prompt_tokens_details?: {cached_tokens: number}}} Usage
 */

// More than the height that the reading progress takes from the log.
const FOLLOW_WITHIN_PX = 64;
const IME_KEY_CODE = 229;

const log = document.getElementById("log");
const composer = document.getElementById("composer");
const messageField = document.getElementById("message");
const thinkingSwitch = document.getElementById("thinking");
const sendButton = document.getElementById("send");
const stopButton = document.getElementById("stop");
const errorLine = document.getElementById("chat-error");

/** @type {Message[]} */
let conversation = [];
/** @type {AbortController | null} */
let replyInProgress = null;

/**
 * Makes a change to the log and follows it, unless the reader has scrolled away.
 * @param {() => void} change
 * @returns {void}
 */
function keepingEndInView(change) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < FOLLOW_WITHIN_PX;
  change();
  if (atEnd) log.scrollTop = log.scrollHeight;
}

/**
 * @param {string} question
 * @returns {HTMLElement}
 */
function addTurn(question) {
  const turn = document.getElementById("turn-template").content.firstElementChild.cloneNode(true);
  turn.querySelector(".question").textContent = question;
  // Screen readers then read the reply once, not token by token.
  turn.setAttribute("aria-busy", "true");
  log.append(turn);
  log.scrollTop = log.scrollHeight;
  return turn;
}

/**
 * Adds to the reply and shows the addition. Appending keeps the reader's selection.
 * @param {HTMLElement} turn
 * @param {Message} reply
 * @param {{content?: string, reasoning_content?: string}} delta
 * @returns {void}
 */
function extendReply(turn, reply, delta) {
  const details = turn.querySelector("details");
  if (delta.reasoning_content) {
    if (details.hidden) details.open = true;
    details.hidden = false;
    reply.reasoning_content = (reply.reasoning_content ?? "") + delta.reasoning_content;
    turn.querySelector(".reasoning").append(delta.reasoning_content);
  }
  if (delta.content) {
    if (!reply.content) details.open = false;
    reply.content += delta.content;
    turn.querySelector(".answer").append(delta.content);
  }
}

/**
 * @param {Usage} usage
 * @returns {string}
 */
function describeUsage(usage) {
  const [read, cached, written] = [
    usage.prompt_tokens,
    usage.prompt_tokens_details?.cached_tokens ?? 0,
    usage.completion_tokens,
  ].map((tokens) => tokens.toLocaleString("en-GB"));
  return `Tokens: ${read} read (${cached} cached), ${written} written.`;
}

/**
 * @param {AbortController | null} controller
 * @returns {void}
 */
function setReplyInProgress(controller) {
  const buttonHadFocus = [sendButton, stopButton].includes(document.activeElement);
  replyInProgress = controller;
  sendButton.hidden = controller !== null;
  stopButton.hidden = controller === null;
  if (buttonHadFocus) messageField.focus();
}

/**
 * @param {string} text
 * @returns {Promise<void>}
 */
async function send(text) {
  const earlier = conversation;
  const question = { role: "user", content: text };
  const reply = { role: "assistant", content: "" };
  const turn = addTurn(text);
  const controller = new AbortController();
  const notes = [];
  let failure = null;

  setReplyInProgress(controller);
  try {
    const chunks = streamChat([...earlier, question], thinkingSwitch.checked, controller.signal);
    for await (const { choices, usage } of chunks) {
      const choice = choices?.[0];
      if (choice?.delta) keepingEndInView(() => extendReply(turn, reply, choice.delta));
      if (choice?.finish_reason === "length") notes.push("Cut off at the length limit.");
      if (usage) notes.push(describeUsage(usage));
    }
  } catch (error) {
    failure = error;
  }
  setReplyInProgress(null);

  const newChatBegan = conversation !== earlier;
  if (newChatBegan) return;
  const stopped = controller.signal.aborted;
  if (failure && !stopped) errorLine.textContent = failure.message;
  if (failure && !reply.content && !(stopped && reply.reasoning_content)) {
    // Nothing worth keeping came back, so hand the text back to be sent again.
    turn.remove();
    messageField.value = [text, messageField.value].filter(Boolean).join("\n\n");
    return;
  }
  if (failure) notes.push(stopped ? "Stopped." : "Unfinished.");
  conversation.push(question, reply);
  keepingEndInView(() => {
    turn.querySelector(".ending").textContent = notes.join(" ");
    turn.removeAttribute("aria-busy");
  });
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = messageField.value;
  if (replyInProgress || !text.trim()) return;
  messageField.value = "";
  errorLine.textContent = "";
  send(text);
});

messageField.addEventListener("keydown", (event) => {
  // Safari ends a composition before the Enter that confirms it, leaving only the key code.
  const composing = event.isComposing || event.keyCode === IME_KEY_CODE;
  if (event.key !== "Enter" || event.shiftKey || composing) return;
  event.preventDefault();
  composer.requestSubmit();
});

stopButton.addEventListener("click", () => replyInProgress?.abort());

document.getElementById("new-chat").addEventListener("click", () => {
  replyInProgress?.abort();
  conversation = [];
  log.replaceChildren();
  errorLine.textContent = "";
  messageField.focus();
});
