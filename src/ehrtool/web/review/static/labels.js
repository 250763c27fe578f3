// Each label's key and colour, by its position.

import { translate } from "./i18n.js";

// The letters that no command in shortcuts.js uses.
const KEYS = [..."1234567890TYUIOPDGHJKLCVM"];
const HUES = [25, 255, 150, 310, 70, 200, 350, 115, 280, 45, 175, 228];
const GOLDEN_ANGLE = 137.5;

function describeLabel(label, index) {
  const key = KEYS[index];
  const code = key && (/\d/.test(key) ? `Digit${key}` : `Key${key}`);
  return { title: label.name, ...label, key, code, hue: HUES[index] ?? (index * GOLDEN_ANGLE) % 360 };
}

/** Return the labels of `session` in `queue`, by name: each with a `title`, `key`, `code` and `hue`. */
export function getLabels(session, queue) {
  const labels = queue === "identifiers"
    ? session.identifier_labels.map((name) => ({ name, title: translate(`identifier.${name}`) }))
    : session.labels;
  return new Map(labels.map((label, index) => [label.name, describeLabel(label, index)]));
}

/** Return the label `name` of `labels`. One that they lack has no key. */
export const findLabel = (labels, name) => labels.get(name) ?? { name, title: name, hue: 0 };
