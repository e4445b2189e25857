// The memory plan: a bar and a legend for each device.

import { find, fromTemplate, setText } from "./dom.js";
import { formatNumber, formatSize } from "./format.js";

/**
 * @typedef {{label: string, bytes: number}} Part
 * @typedef {{name: string, capacity: number, parts: Part[]}} Device
 * @typedef {{verdict: string, context: number, kv: string, devices: Device[]}} Plan
 */

/** @type {Record<string, string>} */
const VERDICTS = {
  resident: "The whole model fits on the GPU.",
  offload: "Experts are split between the GPU and RAM.",
  cpu: "The model runs on the CPU.",
};
/** What each part holds, by the server's labels. An unload frees these. */
const MODEL_PARTS = {
  "Dense weights": "The weights that every token uses.",
  "Routed experts": "The weights of which each token uses a few.",
  "KV cache": "Attention's keys and values, for a full context.",
  "Recurrent state": "What recurrent layers remember, at any length.",
  Scratch: "Working buffers for one pass through the model.",
  "Pinned, if spare": "Copies of experts that the GPU can fetch faster.",
  "Held by the GPU": "RAM that the GPU uses as its own.",
};
const LASTING_PARTS = {
  Program: "lodger itself, its tokenizer and the GPU's libraries.",
  "Prompt cache": "Earlier prompts, kept so that they are not prefilled again.",
  Requests: "Requests that wait, and replies that have not been read.",
  Headroom: "Left free on purpose, for other programs. --reserve sets it.",
  Driver: "What the driver or the system keeps.",
  "Other programs": "In use when the plan was made.",
};
/** @type {Record<string, string>} */
const MEANINGS = {
  ...MODEL_PARTS,
  ...LASTING_PARTS,
  Spare: "Usable memory that the plan does not need.",
};

let shown = "";

/**
 * @param {Device} device
 * @returns {Device} With the model's parts counted as spare.
 */
function withoutModel(device) {
  const parts = device.parts.filter((part) => part.label in LASTING_PARTS);
  const bytes = parts.reduce((left, part) => left - part.bytes, device.capacity);
  return { ...device, parts: [...parts, { label: "Spare", bytes }] };
}

/**
 * @param {Device} device
 * @returns {HTMLElement}
 */
function deviceView({ name, capacity, parts }) {
  const view = fromTemplate("device");
  find("h3", view).textContent = name;
  find(".note", view).textContent = formatSize(capacity);
  for (const { label, bytes } of parts) {
    const segment = document.createElement("span");
    segment.dataset.part = label;
    segment.title = `${label}: ${formatSize(bytes)}`;
    segment.style.flexGrow = String((100 * bytes) / capacity);
    find(".bar", view).append(segment);

    const entry = fromTemplate("part");
    find(".swatch", entry).dataset.part = label;
    find(".label", entry).textContent = label;
    find(".size", entry).textContent = formatSize(bytes);
    find(".meaning", entry).textContent = entry.title = MEANINGS[label] ?? "";
    find(".legend", view).append(entry);
  }
  return view;
}

/**
 * @param {Plan} plan
 * @param {boolean} unloaded
 * @returns {void}
 */
export function showPlan(plan, unloaded) {
  const wanted = JSON.stringify([plan, unloaded]);
  if (wanted === shown) return;
  shown = wanted;
  const context = `Context of ${formatNumber(plan.context)} tokens, ${plan.kv} KV cache.`;
  const loaded = `${VERDICTS[plan.verdict]} ${context}`;
  setText(find("#plan"), unloaded ? "The model is unloaded. The next message loads it." : loaded);
  const devices = unloaded ? plan.devices.map(withoutModel) : plan.devices;
  find("#devices").replaceChildren(...devices.map(deviceView));
}
