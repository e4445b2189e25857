// The box for the next message, whose draft lasts as long as the tab.

import { findAs } from "./dom.js";
import { read, write } from "./storage.js";

const DRAFT_ITEM = "lodger-draft";
const IME_KEY_CODE = 229;

const form = findAs("#composer", HTMLFormElement);
const field = findAs("#message", HTMLTextAreaElement);
const sendButton = findAs("#send", HTMLButtonElement);
const stopButton = findAs("#stop", HTMLButtonElement);
const touchScreen = matchMedia("(pointer: coarse)");

/**
 * Makes Enter submit the form of `box`, except on a touch screen, which has no Shift+Enter.
 * @param {HTMLTextAreaElement} box
 * @returns {void}
 */
export function submitOnEnter(box) {
  box.addEventListener("keydown", (event) => {
    // Safari ends a composition before the Enter that confirms it, leaving only the key code.
    const composing = event.isComposing || event.keyCode === IME_KEY_CODE;
    const startsLine = event.shiftKey || (touchScreen.matches && !event.ctrlKey && !event.metaKey);
    if (event.key !== "Enter" || composing || startsLine) return;
    event.preventDefault();
    box.form?.requestSubmit();
  });
}

/**
 * Not on a touch screen, where the keyboard would cover the conversation.
 * @returns {void}
 */
export function focusComposer() {
  if (!touchScreen.matches) field.focus();
}

/**
 * @param {boolean} replying
 * @returns {void}
 */
export function showReplying(replying) {
  if (document.activeElement === (replying ? sendButton : stopButton)) focusComposer();
  sendButton.disabled = replying;
  stopButton.hidden = !replying;
}

/**
 * @param {{send: (text: string) => void, stop: () => void}} actions
 * @returns {void}
 */
export function startComposer({ send, stop }) {
  field.value = read("sessionStorage", DRAFT_ITEM) ?? "";
  field.addEventListener("input", () => write("sessionStorage", DRAFT_ITEM, field.value));
  submitOnEnter(field);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (sendButton.disabled || !field.value.trim()) return;
    send(field.value);
    field.value = "";
    write("sessionStorage", DRAFT_ITEM, "");
  });
  stopButton.addEventListener("click", stop);
  document.addEventListener("keydown", (event) => {
    const isTaken = event.isComposing || document.querySelector("dialog[open]");
    if (event.key === "Escape" && !isTaken) stop();
  });
}
