// The API key, which lasts as long as the tab, and the form that asks for it.

import { find, findAs, setText } from "./dom.js";
import { read, write } from "./storage.js";

const ITEM = "lodger-api-key";

const form = find("#key-form");
const field = findAs("#key", HTMLInputElement);

export let key = read("sessionStorage", ITEM);

/**
 * Leaves the focus where it is, or the rest of a sentence would go into the key.
 * @param {boolean} needed
 * @returns {void}
 */
export function showKeyForm(needed) {
  if (!needed && form.contains(document.activeElement)) find("#message").focus();
  form.hidden = !needed;
  setText(find("#key-reason"), key ? "That key was refused." : "This server needs a key.");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  key = field.value.trim();
  write("sessionStorage", ITEM, key);
  field.value = "";
});
