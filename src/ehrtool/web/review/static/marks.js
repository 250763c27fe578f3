// Pure operations on a sorted list of marks: { start, end, label, isSuggestion }.

export const overlaps = (a, b) => a.start < b.end && b.start < a.end;
export const contains = (outer, inner) => outer.start <= inner.start && inner.end <= outer.end;
export const hasSameRange = (a, b) => a.start === b.start && a.end === b.end;
export const parseMark = ([start, end, label], isSuggestion = false) => ({ start, end, label, isSuggestion });

const sortMarks = (marks) => marks.toSorted((a, b) => a.start - b.start || b.end - a.end);

/** Return the marks of the server's `spans` and `suggestions`. */
export function parseMarks({ spans, suggestions }) {
  return sortMarks([...spans.map((s) => parseMark(s)), ...suggestions.map((s) => parseMark(s, true))]);
}

/** Return the inverse of `parseMarks`. */
export function serializeMarks(marks) {
  const select = (flag) => marks.filter((m) => m.isSuggestion === flag).map((m) => [m.start, m.end, m.label]);
  return { spans: select(false), suggestions: select(true) };
}

function conflicts(a, b, mayNest) {
  const nests = mayNest && !hasSameRange(a, b) && (contains(a, b) || contains(b, a));
  return overlaps(a, b) && !nests;
}

/** Return `marks` with `mark`, which replaces those that it may not overlap. */
export function addMark(marks, mark, mayNest) {
  return sortMarks([...marks.filter((other) => !conflicts(mark, other, mayNest)), mark]);
}

/** Return `marks` with `mark` at every occurrence in `text` of its mention, outside Latin words.
 *
 * It replaces only suggestions, and none that is longer.
 */
export function addRepeats(marks, mark, text, mayNest) {
  const mention = text.slice(mark.start, mark.end);
  const isInsideWord = (offset) => /^([a-z]{2}|\d{2})$/i.test(text.slice(offset - 1, offset + 1));
  const repeats = [];
  for (let index = 0; (index = text.text.indexOf(mention, index)) >= 0; index += mention.length) {
    const start = text.toCodePoints(index);
    const repeat = { start, end: start + mark.end - mark.start, label: mark.label, isSuggestion: false };
    const isBlocked = marks.some(
      (other) => conflicts(repeat, other, mayNest) && !(other.isSuggestion && contains(repeat, other)),
    );
    if (!isBlocked && !isInsideWord(repeat.start) && !isInsideWord(repeat.end)) repeats.push(repeat);
  }
  const kept = marks.filter((other) => !repeats.some((repeat) => conflicts(repeat, other, mayNest)));
  return sortMarks([...kept, ...repeats]);
}

/** Return `marks` with the disputed range `difference` annotated as in its `reading`. */
export function chooseReading(marks, difference, reading, mayNest) {
  const disputed = difference.readings.flatMap(({ spans }) => spans.map((span) => parseMark(span)));
  const isReplaced = (mark) => overlaps(mark, difference)
    && (!mayNest || mark.isSuggestion || disputed.some((other) => hasSameRange(mark, other)));
  return sortMarks([...marks.filter((m) => !isReplaced(m)), ...reading.spans.map((s) => parseMark(s))]);
}
