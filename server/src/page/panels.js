// The panels beside the chat. Where there is no room beside it, one at a time covers it.

import { find } from "./dom.js";

// As in page.css.
const beside = matchMedia("(min-width: 60rem)");
const roomForBoth = matchMedia("(min-width: 78rem)");

/**
 * @param {string} name
 * @param {boolean} open
 * @returns {void}
 */
function setOpen(name, open) {
  find(`#${name}`).hidden = !open;
  find(`[aria-controls=${name}]`).ariaExpanded = String(open);
}

/** @returns {void} */
function arrange() {
  setOpen("chats", beside.matches);
  setOpen("status", roomForBoth.matches);
}

/** @returns {void} */
export function uncoverChat() {
  if (!beside.matches) arrange();
}

for (const [name, other] of Object.entries({ chats: "status", status: "chats" })) {
  find(`[aria-controls=${name}]`).addEventListener("click", () => {
    if (!roomForBoth.matches) setOpen(other, false);
    setOpen(name, Boolean(find(`#${name}`).hidden));
  });
}
beside.addEventListener("change", arrange);
roomForBoth.addEventListener("change", arrange);
arrange();
