// The text with its marks. They are drawn in layers around it, so marking never moves a character.

import { createElement as h, createKey, setChildren } from "./dom.js";
import { translate } from "./i18n.js";
import { findLabel } from "./labels.js";
import { contains, overlaps } from "./marks.js";
import { TextGeometry } from "./text-geometry.js";

const TAG_HEIGHT = 15;
const TAG_CHARACTER_WIDTH = 11;
const BOX_HEIGHT = 27;
const NESTING_PADDING = 4;
const TEXT_MARGIN = 22;
const SCROLL_MARGIN = 60;

export class TextView {
  #below = h("div.layer");
  #above = h("div.layer.controls");
  #cursor = h("div.layer.controls");
  #cursorBoxes = null;
  #dragged = null;
  #rightEdge = 0;

  /** `editor` has the `text`, `marks`, `focus` and `labels`, and receives the user's actions. */
  constructor(editor) {
    this.editor = editor;
    this.geometry = new TextGeometry(editor.text);
    const sheet = h(
      `div.sheet.${editor.mayNest ? "nested" : ""}`, {},
      this.#below, this.geometry.element, this.#above, this.#cursor,
    );
    this.element = h("div.scroller", { tabindex: -1, onscroll: () => this.render() }, sheet);
    this.geometry.element.addEventListener("click", (event) => this.#handleClick(event));
    this.geometry.element.addEventListener("contextmenu", (event) => this.#handleClick(event));
    // Dragging selected text would start a drag-and-drop, instead of a new selection.
    this.geometry.element.addEventListener("mousedown", (event) => {
      if (event.button === 0 && event.detail === 1 && !event.shiftKey) getSelection().removeAllRanges();
    });
    new ResizeObserver(() => {
      this.geometry.clearCache();
      this.render();
    }).observe(this.element);
  }

  render() {
    const { scrollTop, clientHeight } = this.element;
    if (!clientHeight) return;
    // A long record has thousands of marks, so only those near the viewport are drawn.
    const [start, end] = [scrollTop - clientHeight, scrollTop + 2 * clientHeight]
      .map((y) => this.geometry.findOffset({ x: 0, y }));
    const marks = this.editor.marks
      .map((mark) => (mark === this.#dragged?.original ? this.#dragged.resized : mark))
      .filter((mark) => overlaps(mark, { start, end }));
    const { labels } = this.editor;
    this.#rightEdge = this.geometry.element.clientWidth + TEXT_MARGIN;
    const layouts = marks.map((mark) => this.#layOutMark(mark, marks, labels));
    setChildren(this.#below, layouts.map((layout) => this.#createBoxes(layout)));
    setChildren(this.#above, layouts.map((layout) => this.#createControls(layout, layouts)));
    this.renderCursor();
  }

  /** Draw the caret or the selection, unless it has not changed. */
  renderCursor() {
    const range = this.geometry.getSelectedRange();
    const boxes = range ? this.geometry.measureRange(range) : [];
    if (boxes === this.#cursorBoxes) return;
    this.#cursorBoxes = boxes;
    setChildren(this.#cursor, boxes.map(({ x, y, width, height }) => h(
      range.start < range.end ? "div.selected" : "div.caret", { style: { left: x, top: y, width, height } },
    )));
  }

  /** Offer the labels under the selected text, until the selection changes. */
  showMenu() {
    const range = this.geometry.getSelectedRange();
    if (!range || range.start === range.end || this.#cursor.querySelector(".menu")) return;
    this.editor.setFocus(null);
    const { x, bottom } = this.geometry.measureRange(range).at(-1);
    const menu = h("div.menu", { style: { top: bottom + 8 } }, [...this.editor.labels.values()].map(
      (label) => h("button.choice", {
        style: { "--hue": label.hue },
        onclick: (event) => this.editor.applyLabel(label.name, event.shiftKey),
      }, createKey(label.key), label.title),
    ));
    this.#cursor.append(menu);
    menu.style.left = `${Math.max(0, Math.min(x, this.geometry.element.clientWidth - menu.offsetWidth))}px`;
    menu.scrollIntoView({ block: "nearest" });
  }

  scrollToRange(range) {
    const [box] = this.geometry.measureRange(range);
    const { scrollTop, clientHeight } = this.element;
    if (box && (box.y < scrollTop || box.bottom > scrollTop + clientHeight - SCROLL_MARGIN)) {
      this.element.scrollTop = box.y - clientHeight / 3;
    }
  }

  #layOutMark(mark, marks, labels) {
    const others = this.editor.mayNest ? marks.filter((other) => other !== mark) : [];
    const depth = others.filter((other) => contains(other, mark)).length;
    const isOuter = others.some((other) => contains(mark, other));
    const boxHeight = BOX_HEIGHT + (isOuter ? (2 * NESTING_PADDING) / (depth + 1) : 0);
    const boxes = this.geometry.measureRange(mark).map(
      ({ x, y, width, height }) => new DOMRect(x, y + (height - boxHeight) / 2, width, boxHeight),
    );
    const isFocused = mark === this.editor.focus || mark === this.#dragged?.resized;
    // An inner mark's tag is below the line, so that it does not hide the outer one's.
    const isInner = depth % 2 === 1;
    const label = findLabel(labels, mark.label);
    // At the end of a line, a tag moves left to stay inside the card.
    const tagWidth = Math.min(label.title.length, 6) * TAG_CHARACTER_WIDTH + 8;
    const x = Math.min(boxes[0]?.x, this.#rightEdge - tagWidth);
    const tag = { x, y: isInner ? boxes[0]?.bottom : boxes[0]?.y - TAG_HEIGHT };
    const classes = [
      mark.isSuggestion && "suggestion", isFocused && "focused", isInner && "inner",
      this.editor.findProblems(mark).length && "problem",
    ].filter(Boolean).join(".");
    return { mark, boxes, tag, isFocused, classes, label };
  }

  #createBoxes({ boxes, classes, label }) {
    return boxes.map(({ x, y, width, height }) => h(`div.box.${classes}`, {
      style: { "--hue": label.hue, left: x, top: y, width, height },
    }));
  }

  #createControls({ mark, boxes, tag, isFocused, classes, label }, layouts) {
    if (!boxes.length) return null;
    const neighbours = layouts.map((other) => other.tag)
      .filter(({ x, y }) => x > tag.x && Math.abs(y - tag.y) < TAG_HEIGHT / 2);
    const limit = Math.min(this.#rightEdge, ...neighbours.map(({ x }) => x));
    const createButton = (name, symbol, action) => h(`button.${name}`, {
      title: translate(name), "aria-label": translate(name), tabindex: -1, onclick: action,
    }, symbol);
    const createHandle = (edge, left, { y, height }) => h(`div.handle.${edge}`, {
      style: { "--hue": label.hue, left, top: y, height },
      onpointerdown: (event) => this.#dragEdge(event, mark, edge),
    });
    return [
      h(`div.tag.${classes}`, {
        style: { "--hue": label.hue, "--room": `${limit - tag.x - 2}px`, left: tag.x, top: tag.y },
        "data-start": mark.start, "data-end": mark.end,
      },
      h("span", { onclick: () => this.editor.setFocus(mark) }, label.title),
      mark.isSuggestion && createButton("accept", "✓", () => this.editor.acceptMark(mark)),
      createButton("reject", "×", () => this.editor.removeMark(mark))),
      isFocused && createHandle("start", boxes[0].x, boxes[0]),
      isFocused && createHandle("end", boxes.at(-1).right, boxes.at(-1)),
    ];
  }

  #handleClick(event) {
    const range = this.geometry.getSelectedRange();
    const isMenu = event.type === "contextmenu";
    if (range && range.start < range.end && !isMenu) return;
    const { x, y } = this.geometry.locateEvent(event);
    const offset = this.geometry.findOffset({ x, y });
    const isHit = (box) => box.x <= x && x <= box.right && box.y <= y && y <= box.bottom;
    // The last mark at a position is the innermost.
    const mark = this.editor.marks.findLast(
      (m) => m.start <= offset && offset <= m.end && this.geometry.measureRange(m).some(isHit),
    );
    if (mark && isMenu) {
      event.preventDefault();
      this.editor.removeMark(mark);
    } else if (!isMenu) {
      this.editor.setFocus(mark ?? null);
    }
  }

  #dragEdge(event, original, edge) {
    event.preventDefault();
    const listeners = new AbortController();
    this.#dragged = { original, resized: original };
    addEventListener("pointermove", (move) => {
      const resized = { ...original, [edge]: this.geometry.findOffset(this.geometry.locateEvent(move)) };
      if (resized.start < resized.end) this.#dragged.resized = resized;
      this.render();
    }, listeners);
    const finishDrag = ({ type }) => {
      const { resized } = this.#dragged;
      listeners.abort();
      this.#dragged = null;
      if (type === "pointerup" && resized[edge] !== original[edge]) this.editor.resizeMark(original, resized);
      else this.render();
    };
    addEventListener("pointerup", finishDrag, listeners);
    addEventListener("pointercancel", finishDrag, listeners);
  }
}
