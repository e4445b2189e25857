// Which conversations other tabs are replying in. Storage cannot tell those from unfinished ones.

import { store } from "./store.js";

const channel = new BroadcastChannel("lodger-replies");
const thisTab = Math.random();
/** @type {Map<number, string[]>} */
const others = new Map();
/** @type {string[]} */
let own = [];

/**
 * @param {string[]} ids Those that this tab is replying in.
 * @returns {void}
 */
export function tellTabs(ids) {
  if (ids.join() === own.join()) return;
  own = ids;
  post();
}

/**
 * @param {string} id
 * @returns {boolean}
 */
export function isReplyingElsewhere(id) {
  return [...others.values()].some((ids) => ids.includes(id));
}

/** @returns {void} */
function post() {
  channel.postMessage({ tab: thisTab, ids: own });
}

channel.addEventListener("message", ({ data: { tab, ids } }) => {
  if (!others.has(tab)) post();
  others.set(tab, ids);
  store.dispatchEvent(new Event("change"));
});
post();
