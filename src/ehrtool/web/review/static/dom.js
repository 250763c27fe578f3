// Element creation. Strings always become text nodes, so record text is never parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const TOAST_MILLISECONDS = 4000;
let toastTimer;

/** Return an element for `selector` ("button.primary"), with `attributes` and `children`. */
export function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = tag.startsWith("svg:")
    ? document.createElementNS(SVG_NAMESPACE, tag.slice(4))
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyles(element, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, ...children);
}

/** Replace the children of `element`. Arrays are flattened, and false and null are skipped. */
export function setChildren(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) fragment.append(child);
  }
  element.replaceChildren(fragment);
  return element;
}

/** As `setChildren`, but keep each child that has not changed, with its focus and any click on it. */
export function updateChildren(element, ...children) {
  const updated = [...setChildren(element.cloneNode(), ...children).childNodes];
  for (const child of [...element.childNodes]) {
    if (!updated.some((other) => other.isEqualNode(child))) child.remove();
  }
  updated.forEach((child, index) => {
    const current = element.childNodes[index];
    if (!child.isEqualNode(current)) element.insertBefore(child, current);
  });
  while (element.childNodes.length > updated.length) element.lastChild.remove();
}

/** Set each property of `styles`. A number is in pixels, except for a custom property. */
export function setStyles(element, styles) {
  for (const [name, value] of Object.entries(styles)) {
    const isLength = typeof value === "number" && !name.startsWith("--");
    element.style.setProperty(name, isLength ? `${value}px` : value);
  }
}

export const createKey = (name) => name && createElement("kbd", {}, name);

export function showToast(message) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_MILLISECONDS);
}

/** Show `children` in a modal dialog, which is removed when it closes, and return it. */
export function showDialog(title, ...children) {
  const dialog = createElement(
    "dialog", { "aria-label": title, onclose: () => dialog.remove() }, createElement("h2", {}, title), children,
  );
  // A click on the backdrop must not discard typed text.
  if (!dialog.querySelector("textarea")) dialog.setAttribute("closedby", "any");
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
