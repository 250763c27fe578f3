// The keyboard. Keys are matched by `event.code`, which an input method does not change.

import { showHelp } from "./dialogs.js";
import { overlaps } from "./marks.js";

export const READING_KEYS = ["Q", "W", "E"];
const ARROWS = {
  ArrowLeft: ["backward", "character"], ArrowRight: ["forward", "character"],
  ArrowUp: ["backward", "line"], ArrowDown: ["forward", "line"],
};

function moveEdge(editor, edge, step) {
  const mark = editor.focus;
  if (mark) editor.resizeMark(mark, { ...mark, [edge]: mark[edge] + step });
}

function handleArrow(editor, code, isExtending) {
  const [[direction, unit], { focus, view }] = [ARROWS[code], editor];
  const range = view.geometry.getSelectedRange();
  if (isExtending && focus && !range && unit === "character") {
    return moveEdge(editor, "end", direction === "forward" ? 1 : -1);
  }
  view.geometry.moveCaret(focus?.start ?? 0, isExtending, direction, unit);
  editor.setFocus(null);
  view.scrollToRange(view.geometry.getSelectedRange());
}

function chooseReading(editor, index) {
  const difference = editor.focus && editor.annotation.differences.find((d) => overlaps(d, editor.focus));
  if (difference?.readings[index]) editor.chooseReading(difference, difference.readings[index]);
}

/** Return the command of `event` on `page`, or undefined. A command may decline with false. */
function findCommand({ code, shiftKey, ctrlKey, metaKey, altKey }, page) {
  const { editor } = page;
  const undo = () => (shiftKey ? editor.redo() : editor.undo());
  if (ctrlKey || metaKey || altKey) {
    return altKey ? undefined : { KeyZ: undo, KeyY: () => editor.redo() }[code];
  }
  code = code.replace(/^Numpad(?=\d)/, "Digit").replace("NumpadEnter", "Enter");
  const label = [...editor.labels.values()].find((other) => other.code === code);
  if (label) return () => editor.applyLabel(label.name, shiftKey);
  if (code in ARROWS) return () => handleArrow(editor, code, shiftKey);
  const readingIndex = READING_KEYS.findIndex((key) => code === `Key${key}`);
  if (readingIndex >= 0) return () => chooseReading(editor, readingIndex);
  const remove = () => editor.removeMark(editor.focus, shiftKey);
  return {
    Enter: () => page.submit(shiftKey),
    Space: () => editor.acceptMark(),
    Tab: () => editor.moveFocus(shiftKey ? -1 : 1),
    Escape: () => (getSelection().removeAllRanges(), editor.setFocus(null)),
    Backspace: remove, Delete: remove, KeyX: remove,
    BracketLeft: () => moveEdge(editor, "start", -1),
    BracketRight: () => moveEdge(editor, "start", 1),
    KeyA: () => editor.acceptAll(),
    KeyR: () => editor.markRepeats(),
    KeyZ: undo,
    KeyS: () => page.skip(),
    KeyF: () => page.flag(),
    KeyB: () => page.goBack(),
    KeyN: () => page.goForward(),
    Slash: showHelp,
  }[code];
}

/** Run the command of the key `event` on the queue `page`. */
export function handleKey(event, page) {
  const isNative = ["Enter", "Space", "Tab"].includes(event.code) && event.target.closest("button, a");
  if (!page.editor || isNative || document.querySelector("dialog[open]")) return;
  const command = findCommand(event, page);
  // A key that is held down must not accept or skip records that no one has seen.
  const isSuppressed = event.repeat && ["Enter", "NumpadEnter", "KeyS", "KeyA"].includes(event.code);
  if (command && (isSuppressed || command() !== false)) event.preventDefault();
}
