// The server counts code points, and the DOM counts UTF-16 units.

export class CodePointText {
  #unitOffsets = [0];

  constructor(text) {
    this.text = text;
    this.characters = [...text];
    this.length = this.characters.length;
    for (const character of this.characters) {
      this.#unitOffsets.push(this.#unitOffsets.at(-1) + character.length);
    }
  }

  slice(start, end) {
    return this.text.slice(this.toUnits(start), this.toUnits(end));
  }

  toUnits(offset) {
    return this.#unitOffsets[Math.max(0, Math.min(offset, this.length))];
  }

  toCodePoints(unitOffset) {
    return bisect(this.length, (offset) => this.#unitOffsets[offset] >= unitOffset);
  }

  /** Return `range` without whitespace at its edges, or null if nothing is left. */
  trimRange({ start, end }) {
    while (start < end && /\s/.test(this.characters[start])) start++;
    while (start < end && /\s/.test(this.characters[end - 1])) end--;
    return start < end ? { start, end } : null;
  }
}

/** Return the first integer below `limit` for which the monotonic `isReached` holds, or `limit`. */
export function bisect(limit, isReached) {
  let [low, high] = [0, limit];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isReached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
