// Finding and changing elements.

/**
 * Throws unless there is such an element, of that type.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [parent]
 * @returns {T}
 */
export function findAs(selector, type, parent = document) {
  const element = parent.querySelector(selector);
  if (element instanceof type) return element;
  throw new TypeError(`${selector} is not an ${type.name}`);
}

/**
 * @param {string} selector
 * @param {ParentNode} [parent]
 * @returns {HTMLElement}
 */
export function find(selector, parent) {
  return findAs(selector, HTMLElement, parent);
}

/**
 * @param {string} name
 * @returns {HTMLElement}
 */
export function fromTemplate(name) {
  const { content } = findAs(`#${name}-template`, HTMLTemplateElement);
  return find("*", document.importNode(content, true));
}

/**
 * Leaves unchanged text alone, so that selections last and screen readers stay quiet.
 * @param {HTMLElement} element
 * @param {string} text
 * @returns {void}
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Gives `parent` the children of `wanted`. What stays keeps its selection, focus and scrolling.
 * @param {Node} parent
 * @param {Node} wanted
 * @returns {void}
 */
export function patch(parent, wanted) {
  const olds = [...parent.childNodes];
  const news = [...wanted.childNodes];
  for (const old of olds.slice(news.length)) old.remove();
  news.forEach((node, index) => {
    const old = olds[index];
    if (!old) parent.appendChild(node);
    else if (old.isEqualNode(node)) return;
    else if (old instanceof Text && node instanceof Text && node.data.startsWith(old.data)) {
      old.appendData(node.data.slice(old.length));
    } else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
}
