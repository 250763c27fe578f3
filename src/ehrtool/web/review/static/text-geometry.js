// A record's text as one DOM node: between offsets, pixels and the browser's selection.

import { createElement } from "./dom.js";
import { bisect } from "./offsets.js";

export class TextGeometry {
  #rectangles = new Map();

  constructor(text) {
    this.text = text;
    this.node = new Text(text.text);
    this.element = createElement("div.text", { lang: "zh-CN" }, this.node);
  }

  /** Forget the measurements, after the text has been wrapped anew. */
  clearCache() {
    this.#rectangles.clear();
  }

  /** Return a rectangle for each line of the range, relative to the text's element. */
  measureRange({ start, end }) {
    const key = `${start}-${end}`;
    if (!this.#rectangles.has(key)) {
      const [range, origin] = [new Range(), this.element.getBoundingClientRect()];
      range.setStart(this.node, this.text.toUnits(start));
      range.setEnd(this.node, this.text.toUnits(end));
      const all = [...range.getClientRects()].map(
        ({ x, y, width, height }) => new DOMRect(x - origin.x, y - origin.y, width, height),
      );
      const visible = all.filter((rectangle) => rectangle.width > 0);
      this.#rectangles.set(key, visible.length ? visible : all.slice(0, 1));
    }
    return this.#rectangles.get(key);
  }

  /** Return the position of the mouse `event`, relative to the text's element. */
  locateEvent(event) {
    const origin = this.element.getBoundingClientRect();
    return { x: event.clientX - origin.x, y: event.clientY - origin.y };
  }

  /** Return the character boundary nearest to a position. */
  findOffset({ x, y }) {
    const lineHeight = parseFloat(getComputedStyle(this.element).lineHeight);
    return bisect(this.text.length, (start) => {
      const [box] = this.measureRange({ start, end: start + 1 });
      const distance = box ? box.y + box.height / 2 - y : 0;
      return Math.abs(distance) > lineHeight / 2 ? distance > 0 : box?.x + box?.width / 2 > x;
    });
  }

  /** Return the selected range of the text, which is empty for a caret, or null. */
  getSelectedRange() {
    const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
    if (!range?.intersectsNode(this.node)) return null;
    const start = range.startContainer === this.node ? range.startOffset : 0;
    const end = range.endContainer === this.node ? range.endOffset : this.node.length;
    return { start: this.text.toCodePoints(start), end: this.text.toCodePoints(end) };
  }

  /** Move the caret by one `unit`, or extend the selection. Without one, start at `offset`. */
  moveCaret(offset, isExtending, direction, unit) {
    if (!this.getSelectedRange()) getSelection().collapse(this.node, this.text.toUnits(offset));
    const { anchorNode, anchorOffset, focusNode, focusOffset } = getSelection();
    getSelection().modify(isExtending ? "extend" : "move", direction, unit);
    if (getSelection().focusNode !== this.node) {
      getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  }
}
