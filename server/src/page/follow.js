// Keeps the end of the conversation in view, unless the reader has scrolled away.

import { find } from "./dom.js";

const NEAR_END_PX = 8;

const log = find("#log");
let following = true;
let lastTop = 0;

/** @returns {void} */
export function followEnd() {
  following = true;
  log.scrollTop = log.scrollHeight;
  lastTop = log.scrollTop;
}

log.addEventListener("scroll", () => {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX;
  if (atEnd || log.scrollTop < lastTop) following = atEnd;
  lastTop = log.scrollTop;
});
// What the reader unfolds must not be scrolled past.
log.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.matches(":not([open]) > summary")) following = false;
});

const observer = new ResizeObserver(() => {
  if (following) followEnd();
});
observer.observe(log);
observer.observe(find("#turns"));
