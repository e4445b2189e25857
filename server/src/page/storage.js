// The browser's storage, which may be full or forbidden.

/** @typedef {"localStorage" | "sessionStorage"} Area */

/**
 * @template T
 * @param {() => T} use
 * @returns {T | null} Null if it threw.
 */
export function attempt(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

/**
 * @param {Area} area
 * @param {string} key
 * @returns {string | null}
 */
export function read(area, key) {
  return attempt(() => window[area].getItem(key));
}

/**
 * @param {Area} area
 * @param {string} key
 * @param {string} text Empty to remove the item.
 * @returns {boolean} Whether it was written. If not, the item is as it was.
 */
export function write(area, key, text) {
  const change = () => (text ? window[area].setItem(key, text) : window[area].removeItem(key));
  return attempt(change) !== null;
}
