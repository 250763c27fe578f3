// One open annotation: its marks, the editing commands, and their undo history.

import { showToast } from "./dom.js";
import { translate } from "./i18n.js";
import { getLabels } from "./labels.js";
import * as operations from "./marks.js";
import { CodePointText } from "./offsets.js";
import { Saver } from "./saver.js";
import { TextView } from "./text-view.js";

/** Dispatches "change" whenever it needs drawing again. */
export class Editor extends EventTarget {
  /** True while the page is leaving this annotation. */
  isLocked = false;
  undoStack = [];
  redoStack = [];

  constructor(session, annotation) {
    super();
    this.annotation = annotation;
    this.text = new CodePointText(annotation.text);
    this.session = session;
    this.mayNest = session.nested && annotation.queue !== "identifiers";
    this.content = { marks: operations.parseMarks(annotation), status: annotation.status, note: annotation.note };
    this.focus = this.suggestions[0] ?? null;
    this.view = new TextView(this);
    this.saver = new Saver(session, annotation);
    let problems = JSON.stringify(annotation.problems);
    this.saver.addEventListener("change", () => {
      if (problems !== (problems = JSON.stringify(annotation.problems))) this.#notify();
    });
  }

  get labels() {
    return getLabels(this.session, this.annotation.queue);
  }

  get marks() {
    return this.content.marks;
  }

  get suggestions() {
    return this.marks.filter((mark) => mark.isSuggestion);
  }

  getMention({ start, end }) {
    return this.text.slice(start, end);
  }

  /** Return the rules that the server found `mark` to violate. */
  findProblems({ start, end, label, isSuggestion }) {
    return this.annotation.problems.filter(
      ({ span }) => !isSuggestion && span[0] === start && span[1] === end && span[2] === label,
    );
  }

  /** Apply and save `changes` of the marks, status or note, as one step of the history. */
  update(changes, focus = null) {
    if (this.isLocked) return;
    const content = { ...this.content, ...changes };
    const hasSuggestions = content.marks.some((mark) => mark.isSuggestion);
    // An answer about identifiers changes the term lists, so it applies only when it is submitted.
    const needsSubmit = hasSuggestions || (this.annotation.queue === "identifiers" && "marks" in changes);
    if (content.status === "done" && needsSubmit) content.status = "draft";
    this.undoStack.push(this.content);
    this.redoStack = [];
    this.#setContent(content, focus);
  }

  undo() {
    this.#restoreContent(this.undoStack, this.redoStack);
  }

  redo() {
    this.#restoreContent(this.redoStack, this.undoStack);
  }

  setFocus(mark) {
    this.focus = mark;
    if (mark) {
      getSelection().removeAllRanges();
      this.view.scrollToRange(mark);
    }
    this.#notify();
  }

  /** Focus the mark `step` positions away. Return false if there is none. */
  moveFocus(step) {
    const index = this.focus ? this.marks.indexOf(this.focus) + step : step > 0 ? 0 : -1;
    this.setFocus(this.marks[index] ?? null);
    return Boolean(this.focus);
  }

  /** Give `label` to the selected text or else the focused mark; if `isRepeated`, everywhere. */
  applyLabel(label, isRepeated = false) {
    const selected = this.view.geometry.getSelectedRange();
    const range = (selected && this.text.trimRange(selected)) ?? this.focus;
    if (!range) return showToast(translate("selectFirst"));
    const mark = { start: range.start, end: range.end, label, isSuggestion: false };
    let marks = operations.addMark(this.marks, mark, this.mayNest);
    if (isRepeated) {
      marks = operations.addRepeats(marks, mark, this.text, this.mayNest);
      const isRepeat = (other) => !other.isSuggestion && this.getMention(other) === this.getMention(mark);
      showToast(translate("markedRepeats", marks.filter(isRepeat).length));
    }
    this.update({ marks }, range.isSuggestion ? findNextSuggestion(marks, mark) : mark);
  }

  markRepeats() {
    if (this.focus) this.applyLabel(this.focus.label, true);
    else showToast(translate("selectFirst"));
  }

  acceptMark(mark = this.focus) {
    if (!mark?.isSuggestion) return this.setFocus(findNextSuggestion(this.marks, mark));
    const marks = operations.addMark(this.marks, { ...mark, isSuggestion: false }, this.mayNest);
    this.update({ marks }, mark === this.focus ? findNextSuggestion(marks, mark) : this.focus);
  }

  acceptAll() {
    if (!this.suggestions.length) return;
    this.update({ marks: this.marks.map((mark) => ({ ...mark, isSuggestion: false })) });
  }

  /** Remove `mark`; if `isRepeated`, with the others of its mention and label. */
  removeMark(mark = this.focus, isRepeated = false) {
    if (!mark) return;
    // A label error's suggestion stands in for gold spans, which rejecting it must bring back.
    const isProposal = mark.isSuggestion && this.annotation.queue === "errors";
    const difference = isProposal && this.annotation.differences.find((d) => operations.overlaps(d, mark));
    const [gold, proposed] = difference ? difference.readings : [];
    if (proposed?.spans.length) return this.chooseReading(difference, gold);
    const isRepeat = (other) => other.label === mark.label && this.getMention(other) === this.getMention(mark);
    const marks = this.marks.filter((other) => other !== mark && !(isRepeated && isRepeat(other)));
    const next = mark.isSuggestion ? findNextSuggestion(marks, mark) : null;
    this.update({ marks }, mark === this.focus ? next : this.focus);
  }

  /** Give `mark` the range from `start` to `end`, which also confirms it. */
  resizeMark(mark, { start, end }) {
    if (start < 0 || start >= end || end > this.text.length) return;
    const resized = { start, end, label: mark.label, isSuggestion: false };
    const others = this.marks.filter((other) => other !== mark);
    this.update({ marks: operations.addMark(others, resized, this.mayNest) }, resized);
  }

  chooseReading(difference, reading) {
    const marks = operations.chooseReading(this.marks, difference, reading, this.mayNest);
    this.update({ marks }, findNextSuggestion(marks, difference));
  }

  #restoreContent(source, target) {
    if (this.isLocked || !source.length) return;
    target.push(this.content);
    this.#setContent(source.pop(), null);
  }

  #setContent(content, focus) {
    this.content = content;
    this.saver.save({ status: content.status, note: content.note, ...operations.serializeMarks(content.marks) });
    getSelection().removeAllRanges();
    // The view follows only a focus that has moved, so an edit by mouse does not scroll away.
    if (focus && focus !== this.focus) this.view.scrollToRange(focus);
    this.focus = content.marks.includes(focus) ? focus : null;
    this.#notify();
  }

  #notify() {
    this.dispatchEvent(new Event("change"));
  }
}

/** Return the first suggestion of `marks` from `range` on, or else the first of all, or null. */
function findNextSuggestion(marks, range) {
  const suggestions = marks.filter((mark) => mark.isSuggestion);
  return suggestions.find((mark) => mark.start >= (range?.start ?? 0)) ?? suggestions[0] ?? null;
}
