// The readings of each disputed range, side by side.

import { requestJson } from "./api.js";
import { createElement as h, createKey, showToast } from "./dom.js";
import { translate as t } from "./i18n.js";
import { findLabel } from "./labels.js";
import { chooseReading, overlaps, parseMark, serializeMarks } from "./marks.js";
import { READING_KEYS } from "./shortcuts.js";

const CONTEXT_CHARACTERS = 3;

export function createReadings(editor) {
  const { differences } = editor.annotation;
  const cards = differences.map((difference) => createDifference(editor, difference));
  return h("section", {}, h("h2", {}, t("differences", differences.length)), cards);
}

function createDifference(editor, difference) {
  const isCurrent = Boolean(editor.focus) && overlaps(editor.focus, difference);
  const describeMarks = (marks) => JSON.stringify(serializeMarks(marks.filter((m) => overlaps(m, difference))));
  const chosen = difference.readings.find(
    (reading) => describeMarks(chooseReading(editor.marks, difference, reading, editor.mayNest))
      === describeMarks(editor.marks),
  );
  const createButton = (reading, index) => h(
    "button.reading",
    { "aria-pressed": String(reading === chosen), onclick: () => editor.chooseReading(difference, reading) },
    h("header", {}, reading.users.map(translateUser).join(", "), isCurrent && createKey(READING_KEYS[index])),
    createExcerpt(editor, difference, reading),
  );
  return h(
    `div.card.difference.${isCurrent ? "current" : ""}`, {},
    h("div.readings", {}, difference.readings.map(createButton)),
    difference.count > 1 && h(
      "footer", {}, t("recurs", difference.count),
      h("button.button.small", {
        disabled: !chosen, onclick: () => settleEverywhere(editor, difference, chosen),
      }, t("applyEverywhere")),
    ),
  );
}

const translateUser = (user) => (["(corpus)", "(model)", "lead"].includes(user) ? t(`user.${user}`) : user);

function createExcerpt(editor, { start, end }, reading) {
  const marks = reading.spans.map((span) => parseMark(span));
  const getStyle = (mark) => ({ "--hue": findLabel(editor.labels, mark.label).hue });
  const parts = [];
  let offset = start - CONTEXT_CHARACTERS;
  for (const mark of marks) {
    if (mark.start < offset) continue;
    parts.push(editor.text.slice(offset, mark.start), h("mark", { style: getStyle(mark) }, editor.getMention(mark)));
    offset = mark.end;
  }
  const chips = marks.map((mark) => h("span.chip", { style: getStyle(mark) }, findLabel(editor.labels, mark.label).title));
  return [
    h("p", { lang: "zh-CN" }, parts, editor.text.slice(offset, end + CONTEXT_CHARACTERS)),
    h("div", {}, chips.length ? chips : h("span.chip.none", {}, t("noEntity"))),
  ];
}

async function settleEverywhere(editor, difference, chosen) {
  const { key, start } = difference;
  const reading = chosen.spans.map(([a, b, label]) => [a - start, b - start, label]);
  const { count } = await requestJson("lead/rulings", { key, reading, excluded_id: editor.annotation.id });
  for (const other of editor.annotation.differences.filter((d) => d.key === key)) {
    other.count = 0;
    const isSame = ({ spans }) => `${spans.map(([a, b, label]) => [a - other.start, b - other.start, label])}` === `${reading}`;
    editor.chooseReading(other, other.readings.find(isSame));
  }
  showToast(t("settled", count));
}
