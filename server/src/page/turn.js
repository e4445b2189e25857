// One question and its reply, as they are shown.

import { copy } from "./clipboard.js";
import { focusComposer, submitOnEnter } from "./composer.js";
import { find, findAs, fromTemplate, setText } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { showMarkdown } from "./markdown.js";
import { failures } from "./reply.js";

/**
 * @import {Progress} from "./api.js"
 * @import {Reply} from "./reply.js"
 * @import {Turn} from "./store.js"
 */

const ENDINGS = {
  done: "",
  length: "Cut off at the length limit",
  stopped: "Stopped",
  unfinished: "Unfinished",
  refused: "Refused, so later messages leave it out",
};

/**
 * @param {number | null} rate
 * @param {number} decimals
 * @returns {string}
 */
function atSpeed(rate, decimals) {
  return rate ? ` at ${formatNumber(rate, decimals)} tokens/s` : "";
}

/**
 * @param {Progress} [progress]
 * @returns {string}
 */
function describeProgress(progress) {
  if (!progress) return "Waiting for its turn";
  const { total, cache, processed, time_ms: time } = progress;
  const speed = atSpeed(time && (1000 * (processed - cache)) / time, 0);
  return `Prefill: ${formatNumber(processed)} of ${formatCount(total, "token")}${speed}`;
}

/**
 * @param {Turn} turn
 * @returns {string[]}
 */
function describeTimings({ timings: it }) {
  if (!it) return [];
  const cached = it.cache_n ? ` (${formatNumber(it.cache_n)} more cached)` : "";
  return [
    `Prefill: ${formatNumber(it.prompt_n)}${atSpeed(it.prompt_per_second, 0)}${cached}`,
    `Decode: ${formatNumber(it.predicted_n)}${atSpeed(it.predicted_per_second, 1)}`,
  ];
}

/** The user's text only ever goes into text nodes. */
export class TurnView {
  element = fromTemplate("turn");
  #turn;
  #thinking = false;

  /**
   * @param {Turn} turn
   * @param {{redo: (question: string) => void, remove: () => void}} actions
   */
  constructor(turn, { redo, remove }) {
    this.#turn = turn;
    const box = findAs("textarea", HTMLTextAreaElement, this.element);
    /** @type {Record<string, (button: HTMLElement) => unknown>} */
    const clicks = {
      edit: () => {
        box.value = this.#turn.question;
        this.#setEditing(true);
        box.focus();
      },
      cancel: () => this.#setEditing(false),
      copy: (button) => copy(button, this.#turn.answer),
      retry: () => redo(this.#turn.question),
      remove,
    };
    for (const [name, click] of Object.entries(clicks)) {
      const button = this.#find(`[name=${name}]`);
      button.addEventListener("click", () => click(button));
    }
    submitOnEnter(box);
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.stopPropagation();
      this.#setEditing(false);
    });
    this.#find("form").addEventListener("submit", (event) => {
      event.preventDefault();
      if (!box.value.trim() || this.#find("[name=resend]").matches(":disabled")) return;
      this.#setEditing(false);
      redo(box.value);
    });
  }

  /**
   * @param {Turn} turn
   * @param {boolean} isLast
   * @param {Reply} [conversationReply] The one under way in this turn's conversation.
   * @param {boolean} [isElsewhere] Whether another tab is getting its reply.
   * @returns {void}
   */
  show(turn, isLast, conversationReply, isElsewhere) {
    this.#turn = turn;
    const reply = isLast ? conversationReply : undefined;
    // Screen readers then read the reply once, not token by token.
    this.element.ariaBusy = String(Boolean(reply));
    setText(this.#find(".question"), turn.question);
    showMarkdown(this.#find(".reasoning"), turn.reasoning);
    showMarkdown(this.#find(".answer"), turn.answer);

    const details = findAs("details", HTMLDetailsElement, this.element);
    const thinking = Boolean(reply && !turn.answer);
    details.hidden = !turn.reasoning;
    // Only at a change, so that the reader's own choice lasts.
    if (thinking !== this.#thinking) details.open = thinking;
    this.#thinking = thinking;

    this.#showNotes(reply, isElsewhere);
    this.#find(".fork-note").hidden = isLast && !turn.answer && !turn.reasoning;
    this.#find("[name=copy]").hidden = !turn.answer;
    for (const button of this.element.querySelectorAll(".changes")) {
      button.toggleAttribute("disabled", Boolean(conversationReply));
    }
  }

  /**
   * @param {Reply} [reply]
   * @param {boolean} [isElsewhere]
   * @returns {void}
   */
  #showNotes(reply, isElsewhere) {
    const turn = this.#turn;
    const isEmpty = !turn.reasoning && !turn.answer;
    const isExplained = !isEmpty || turn.ending === "stopped" || turn.ending === "refused";
    const stored = isExplained ? ENDINGS[turn.ending] : "No reply";
    const ending = isElsewhere ? "Replying in another tab" : stored;
    const notes = describeTimings(turn);
    if (!reply && ending) notes.unshift(ending);
    const progress = isEmpty ? reply?.progress : undefined;
    setText(
      this.#find(".ending"),
      reply && isEmpty ? describeProgress(progress) : notes.join(" · "),
    );
    setText(this.#find(".error"), failures.get(turn)?.message ?? "");
    const bar = findAs("progress", HTMLProgressElement, this.element);
    bar.hidden = !progress;
    if (progress) Object.assign(bar, { max: progress.total, value: progress.processed });
  }

  /**
   * @param {boolean} editing
   * @returns {void}
   */
  #setEditing(editing) {
    this.#find("form").hidden = !editing;
    this.#find(".asked").hidden = editing;
    if (!editing) focusComposer();
  }

  /**
   * @param {string} selector
   * @returns {HTMLElement}
   */
  #find(selector) {
    return find(selector, this.element);
  }
}
