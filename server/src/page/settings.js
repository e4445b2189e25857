// A conversation's system prompt, thinking and sampling, as changes to the server's defaults.

import { fetchProps, server } from "./api.js";
import { find, findAs } from "./dom.js";
import { attempt, read, write } from "./storage.js";

/**
 * @import {Settings} from "./store.js"
 * @typedef {object} Props
 * @property {{params: Record<string, number>}} default_generation_settings
 * @property {{can_switch: boolean, default: boolean}} thinking
 */

// The version is in the name, so that versions leave each other's alone.
const ITEM = "lodger-settings-1";
const NO_LIMIT = -1;

const dialog = findAs("#settings", HTMLDialogElement);
const opener = find("#open-settings");
const systemField = findAs("#system", HTMLTextAreaElement);
const thinkingSwitch = findAs("#thinking", HTMLInputElement);
const samplingFields = [...find("#sampling").querySelectorAll("input")];

/** Fires "change" when the user has changed the settings that are shown. */
export const settingsForm = new EventTarget();

/** @type {Props | undefined} */
let props;
/** @type {Settings} */
let shown = {};

/**
 * @param {string} name
 * @returns {number | undefined}
 */
function defaultOf(name) {
  const value = props?.default_generation_settings.params[name];
  return name === "max_tokens" && value === NO_LIMIT ? undefined : value;
}

/** @returns {void} */
function showChanges() {
  const changed = Object.keys(shown.sampling ?? {});
  for (const field of samplingFields)
    field.classList.toggle("changed", changed.includes(field.name));
  opener.classList.toggle("changed", Boolean(shown.system) || changed.length > 0);
  find("#thinking-label").hidden = !props?.thinking.can_switch;
  thinkingSwitch.checked = shown.thinking ?? props?.thinking.default ?? false;
}

/** @returns {void} */
function fillDialog() {
  systemField.value = shown.system ?? "";
  for (const field of samplingFields) {
    const usual = String(defaultOf(field.name) ?? "");
    field.placeholder = usual;
    field.value = String(shown.sampling?.[field.name] ?? usual);
  }
}

/**
 * Changes the open conversation's settings, and in the same way those for new ones.
 * @param {(settings: Settings) => Settings} change Gives the fields to replace.
 * @returns {void}
 */
function apply(change) {
  const last = lastSettings();
  Object.assign(shown, change(shown));
  write("localStorage", ITEM, JSON.stringify({ ...last, ...change(last) }));
  showChanges();
  settingsForm.dispatchEvent(new Event("change"));
}

/** @returns {Settings} Those last chosen, for a new conversation. */
export function lastSettings() {
  return attempt(() => JSON.parse(read("localStorage", ITEM) ?? "")) ?? {};
}

/**
 * @param {Settings} settings The controls change them in place.
 * @returns {void}
 */
export function showSettings(settings) {
  shown = settings;
  showChanges();
}

/**
 * @param {Settings} settings
 * @returns {object}
 */
export function requestFields({ thinking, sampling }) {
  const switches = thinking !== undefined && props?.thinking.can_switch !== false;
  return { ...sampling, ...(switches && { chat_template_kwargs: { enable_thinking: thinking } }) };
}

for (const field of samplingFields) {
  field.addEventListener("input", () => {
    if (!field.validity.valid) return;
    const isUsual = !field.value || field.valueAsNumber === defaultOf(field.name);
    apply((settings) => {
      const { [field.name]: _, ...others } = settings.sampling ?? {};
      return { sampling: isUsual ? others : { ...others, [field.name]: field.valueAsNumber } };
    });
  });
}
systemField.addEventListener("input", () => apply(() => ({ system: systemField.value })));
thinkingSwitch.addEventListener("change", () => {
  const { checked } = thinkingSwitch;
  apply(() => ({ thinking: checked === props?.thinking.default ? undefined : checked }));
});
find("#reset-sampling").addEventListener("click", () => {
  apply(() => ({ sampling: {} }));
  fillDialog();
});
opener.addEventListener("click", () => {
  fillDialog();
  dialog.showModal();
});
// It may have come back with another model.
server.addEventListener("ready", async () => {
  props = await fetchProps().catch(() => props);
  showChanges();
});
