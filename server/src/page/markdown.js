// A model's text, rendered by the server. This is the only place where text becomes markup.

import { renderMarkdown, server } from "./api.js";
import { copy } from "./clipboard.js";
import { find, fromTemplate, patch } from "./dom.js";

// At three bytes each, these fit the server's limit for a call.
const CALL_CHARACTERS = 340_000;
const CHARACTERS_PER_TEXT = 8;
const LEAST_PAUSE_MS = 80;

/** @type {WeakMap<HTMLElement, string>} */
const texts = new WeakMap();
/** @type {Set<HTMLElement>} */
const waiting = new Set();
let rendering = false;
let serverAway = false;

/**
 * @param {HTMLElement} element
 * @returns {void}
 */
function showPlain(element) {
  const wanted = new DocumentFragment();
  wanted.append(texts.get(element) ?? "");
  element.classList.add("plain");
  patch(element, wanted);
}

/**
 * @param {HTMLElement} element
 * @param {string} html
 * @returns {void}
 */
function showHtml(element, html) {
  const wanted = document.createElement("template");
  wanted.innerHTML = html;
  for (const pre of wanted.content.querySelectorAll("pre")) {
    const block = fromTemplate("code");
    find(".language", block).textContent = find("code", pre).className.replace("language-", "");
    pre.replaceWith(block);
    block.append(pre);
  }
  for (const link of wanted.content.querySelectorAll("a")) link.title = link.href;
  element.classList.remove("plain");
  patch(element, wanted.content);
}

/**
 * Takes as many of the waiting elements as one call has room for.
 * @returns {HTMLElement[]}
 */
function takeBatch() {
  const batch = [];
  let room = CALL_CHARACTERS;
  for (const element of waiting) {
    const size = (texts.get(element)?.length ?? 0) + CHARACTERS_PER_TEXT;
    if (size > CALL_CHARACTERS || !element.isConnected) showPlain(element);
    else if (size > room) continue;
    else {
      batch.push(element);
      room -= size;
    }
    waiting.delete(element);
  }
  return batch;
}

/**
 * Makes one call at a time, and rests for longer than it took, to leave the CPU to the model.
 * @returns {Promise<void>}
 */
async function renderWaiting() {
  if (rendering || serverAway) return;
  rendering = true;
  // Lets the rest of a conversation join the first call.
  await null;
  while (!serverAway) {
    const batch = takeBatch();
    if (!batch.length) break;
    const began = performance.now();
    const answers = await renderMarkdown(batch.map((it) => texts.get(it) ?? "")).catch(() => null);
    batch.forEach((element, index) => {
      const html = answers?.[index];
      if (html && texts.get(element)) showHtml(element, html);
      else showPlain(element);
      if (!answers) waiting.add(element);
    });
    serverAway = !answers;
    const pause = Math.max(LEAST_PAUSE_MS, 2 * (performance.now() - began));
    await new Promise((resume) => setTimeout(resume, pause));
  }
  rendering = false;
}

/**
 * Shows `text` as it is until the server has rendered it.
 * @param {HTMLElement} element
 * @param {string} text
 * @returns {void}
 */
export function showMarkdown(element, text) {
  const earlier = texts.get(element);
  if (text === earlier) return;
  texts.set(element, text);
  const grows = earlier && text.startsWith(earlier);
  if (!grows || serverAway) showPlain(element);
  if (text) waiting.add(element);
  void renderWaiting();
}

server.addEventListener("reached", () => {
  serverAway = false;
  void renderWaiting();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches(".code button"))) return;
  const code = target.closest(".code")?.querySelector("code")?.textContent ?? "";
  // A pasted command must not run by itself.
  void copy(target, code.replace(/\n$/, ""));
});
