// The map of the experts on the GPU: a column a layer, and a row an expert.

import { find, findAs, setText } from "./dom.js";
import { formatNumber } from "./format.js";

/** @import {Status} from "./status.js" */

const HEIGHT_PX = 512;
const MAX_ROW_PX = 14;
const MIN_CELL_WITH_GAP_PX = 6;
const MOST_TICKS = 8;
/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const canvas = findAs("#map", HTMLCanvasElement);
const cursor = find("#map-cursor");

/** @type {string[]} */
let layers = [];
let experts = 0;
/** @type {{layer: number, expert: number} | null} */
let pointed = null;

/**
 * @param {string} marks
 * @returns {number}
 */
function countOnGpu(marks) {
  return marks.replaceAll("0", "").length;
}

/**
 * Draws on whole device pixels, so that the map stays sharp.
 * @returns {void}
 */
function draw() {
  const context = canvas.getContext("2d");
  if (!context || !experts || !canvas.clientWidth) return;
  const rowPx = Math.min(Math.ceil(HEIGHT_PX / experts), MAX_ROW_PX);
  const rowHeight = Math.max(Math.round(rowPx * devicePixelRatio), 1);
  /** @param {number} cellPx */
  const gap = (cellPx) => (cellPx >= MIN_CELL_WITH_GAP_PX ? Math.round(devicePixelRatio) : 0);
  const [columnGap, rowGap] = [gap(canvas.clientWidth / layers.length), gap(rowPx)];
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = rowHeight * experts;
  canvas.style.height = `${canvas.height / devicePixelRatio}px`;

  const style = getComputedStyle(canvas);
  const [onGpu, inRam] = [style.getPropertyValue("--on-gpu"), style.getPropertyValue("--in-ram")];
  const columnWidth = (canvas.width + columnGap) / layers.length;
  layers.forEach((marks, layer) => {
    const left = Math.round(layer * columnWidth);
    const width = Math.round((layer + 1) * columnWidth) - left - columnGap;
    for (let expert = 0; expert < marks.length; expert++) {
      context.fillStyle = marks[expert] === "1" ? onGpu : inRam;
      context.fillRect(left, expert * rowHeight, width, rowHeight - rowGap);
    }
  });
}

/**
 * @param {HTMLElement} axis
 * @param {number} count
 * @returns {void}
 */
function showTicks(axis, count) {
  const step = 2 ** Math.max(Math.ceil(Math.log2(count / MOST_TICKS)), 0);
  axis.replaceChildren();
  for (let index = 0; index < count; index += step) {
    const tick = axis.appendChild(document.createElement("span"));
    tick.textContent = String(index);
    tick.style.setProperty("--at", `${(100 * (index + 0.5)) / count}%`);
  }
}

/** @returns {void} */
function showPointed() {
  const marks = pointed && layers[pointed.layer];
  cursor.hidden = !marks;
  if (!pointed || !marks) return;
  const { layer, expert } = pointed;
  const place = marks[expert] === "1" ? "on the GPU" : "in RAM";
  const share = `The GPU has ${countOnGpu(marks)} of this layer's ${experts}`;
  setText(find("#map-readout"), `Layer ${layer}, expert ${expert}: ${place}\n${share}`);
  cursor.style.setProperty("--x", `${(100 * (layer + 0.5)) / layers.length}%`);
  cursor.style.setProperty("--y", `${(100 * (expert + 0.5)) / experts}%`);
}

/**
 * @param {number} layer
 * @param {number} expert
 * @returns {void}
 */
function point(layer, expert) {
  /** @type {(index: number, count: number) => number} */
  const within = (index, count) => Math.min(Math.max(Math.floor(index), 0), count - 1);
  pointed = { layer: within(layer, layers.length), expert: within(expert, experts) };
  showPointed();
}

/**
 * @param {Status} status
 * @returns {string}
 */
function summarise({ plan, state }) {
  const all = layers.join("");
  const held = formatNumber(countOnGpu(all));
  if (all) return `${held} of ${formatNumber(all.length)} experts are on the GPU.`;
  if (state === "unloaded") return "The model is unloaded.";
  if (state === "loading") return "The model is loading.";
  if (plan.verdict === "cpu") return "No GPU is in use, so the whole model is in RAM.";
  return "This model is dense: it has no experts.";
}

/**
 * @param {Status} status
 * @returns {void}
 */
export function showMap(status) {
  layers = status.experts ?? [];
  experts = Math.max(0, ...layers.map((marks) => marks.length));
  find("#map-figure").hidden = !experts;
  setText(find("#map-summary"), summarise(status));
  showTicks(find("#layer-axis"), layers.length);
  showTicks(find("#expert-axis"), experts);
  showPointed();
  draw();
}

for (const name of /** @type {const} */ (["pointermove", "pointerdown"])) {
  canvas.addEventListener(name, ({ offsetX, offsetY }) => {
    const { width, height } = canvas.getBoundingClientRect();
    point((offsetX / width) * layers.length, (offsetY / height) * experts);
  });
}
for (const name of ["mouseleave", "blur"]) {
  canvas.addEventListener(name, () => {
    pointed = null;
    showPointed();
  });
}
canvas.addEventListener("keydown", (event) => {
  const step = ARROWS[event.key];
  if (!step) return;
  event.preventDefault();
  if (pointed) point(pointed.layer + step[0], pointed.expert + step[1]);
  else point(0, 0);
});
// A frame later, since drawing changes the size that is observed.
new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
