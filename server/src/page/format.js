// Numbers as the page writes them.

const MIB = 2 ** 20;
const GIB = 2 ** 30;

/**
 * @param {number | null} value
 * @param {number} [decimals]
 * @returns {string}
 */
export function formatNumber(value, decimals = 0) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value?.toLocaleString("en-GB", digits) ?? "–";
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} bytes
 * @returns {string}
 */
export function formatSize(bytes) {
  if (bytes >= GIB) return `${formatNumber(bytes / GIB, 1)} GiB`;
  if (bytes > 0 && bytes < MIB / 10) return "< 0.1 MiB";
  return `${formatNumber(bytes / MIB, bytes > 0 && bytes < 10 * MIB ? 1 : 0)} MiB`;
}
