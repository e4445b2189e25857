// Copy buttons.

const NOTICE_MS = 1500;

/**
 * For plain HTTP from another machine, where there is no `navigator.clipboard`.
 * @param {string} text
 * @returns {boolean}
 */
function copyByCommand(text) {
  /** @param {ClipboardEvent} event */
  const supply = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  return copied;
}

/**
 * @param {HTMLElement} button It says how that went.
 * @param {string} text
 * @returns {Promise<void>}
 */
export async function copy(button, text) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = copyByCommand(text) ? "Copied" : "Cannot copy";
  }
  setTimeout(() => button.replaceChildren("Copy"), NOTICE_MS);
}
