// What the whole server is doing, for all of its clients.

import { asError, fetchStatus, KeyNeeded, server, unload } from "./api.js";
import { find, findAs, setText } from "./dom.js";
import { formatCount, formatNumber, formatSize } from "./format.js";
import { showMap } from "./map.js";
import { showPlan } from "./plan.js";

/**
 * @typedef {object} Status
 * @property {string} model
 * @property {keyof typeof STATES} state
 * @property {number} queued
 * @property {number} running
 * @property {import("./plan.js").Plan} plan
 * @property {number | null} prefill_tps
 * @property {number | null} decode_tps
 * @property {number | null} cache_hit_rate
 * @property {{used: number, limit: number, checkpoints: number}} conversations
 * @property {string[] | null} experts A string a layer, with "1" for an expert on the GPU.
 */

const BUSY_POLL_MS = 500;
const QUIET_POLL_MS = 2000;
const STATES = {
  idle: { label: "Ready", mood: "ready" },
  loading: { label: "Loading", mood: "busy" },
  reading: { label: "Prefill", mood: "busy" },
  writing: { label: "Decode", mood: "busy" },
  unloaded: { label: "Unloaded", mood: "quiet" },
};

const stateLine = find("#state");
const unloadButton = findAs("#unload", HTMLButtonElement);

/** @type {Status["state"] | null} Null while it is not known. */
let lastState = null;
let pollTimer = 0;
let latestPoll = 0;

/**
 * @param {Status} status
 * @returns {void}
 */
function showStatus(status) {
  const { state, queued, running, cache_hit_rate: hitRate } = status;
  const words = [STATES[state].label];
  if (running > 1) words.push(`${running} replies`);
  if (queued) words.push(`${queued} waiting`);
  setText(stateLine, words.join(", "));
  stateLine.dataset.mood = STATES[state].mood;
  setText(find("#model"), status.model);
  unloadButton.disabled = state !== "idle";
  find("#status").classList.remove("stale");

  setText(find("#prefill-speed"), formatNumber(status.prefill_tps));
  setText(find("#decode-speed"), formatNumber(status.decode_tps, 1));
  setText(find("#hit-rate"), hitRate === null ? "–" : `${Math.round(100 * hitRate)}%`);

  const { used, limit, checkpoints } = status.conversations;
  const use = `${formatSize(used)} of ${formatSize(limit)}`;
  setText(
    find("#prompt-cache"),
    `Prompt cache: ${use}, ${formatCount(checkpoints, "checkpoint")}.`,
  );
  showPlan(status.plan, state === "unloaded");
  showMap(status);
}

/**
 * @param {unknown} error It is shown until the next status.
 * @returns {void}
 */
function showFailure(error) {
  lastState = null;
  setText(stateLine, asError(error).message);
  stateLine.dataset.mood = error instanceof KeyNeeded ? "quiet" : "lost";
  unloadButton.disabled = true;
  find("#status").classList.add("stale");
}

/**
 * Shows the status now and arranges the next look. A newer call takes over from an older one.
 * @returns {Promise<void>}
 */
async function poll() {
  clearTimeout(pollTimer);
  const thisPoll = ++latestPoll;
  if (document.hidden) {
    lastState = null;
    return;
  }
  let busy = false;
  try {
    const status = await fetchStatus();
    if (thisPoll !== latestPoll) return;
    showStatus(status);
    busy = STATES[status.state].mood === "busy" || status.queued > 0;
    server.dispatchEvent(new Event("reached"));
    // Not on becoming unloaded, which may be a load that has just failed.
    if (!lastState || (status.state === "idle" && lastState !== "idle"))
      server.dispatchEvent(new Event("ready"));
    lastState = status.state;
  } catch (error) {
    if (thisPoll !== latestPoll) return;
    showFailure(error);
  }
  pollTimer = setTimeout(poll, busy ? BUSY_POLL_MS : QUIET_POLL_MS);
}

unloadButton.addEventListener("click", () => unload().then(poll, showFailure));
server.addEventListener("activity", poll);
find("#key-form").addEventListener("submit", poll);
document.addEventListener("visibilitychange", poll);
void poll();
