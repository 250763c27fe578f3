// The panels beside the text: the labels, the focused mark, rule violations and shortcuts.

import { createShortcutList } from "./dialogs.js";
import { createElement as h, createKey } from "./dom.js";
import { translate as t } from "./i18n.js";
import { findLabel } from "./labels.js";
import { createReadings } from "./readings.js";

const MAX_LISTED_PROBLEMS = 50;
const BASIC_SHORTCUTS = ["label", "accept", "reject", "repeats", "end", "undo"];

export function createLabelPanel(editor) {
  const groups = Map.groupBy(editor.marks.filter((mark) => !mark.isSuggestion), (mark) => mark.label);
  const createButton = (label) => h(
    `button.label.${editor.focus?.label === label.name ? "current" : ""}`,
    {
      style: { "--hue": label.hue },
      title: label.guideline || null,
      onclick: (event) => editor.applyLabel(label.name, event.shiftKey),
    },
    createKey(label.key) ?? h("kbd", {}, " "),
    h("b", {}, label.title),
    h("span.count", {}, groups.get(label.name)?.length ?? ""),
    label.guideline ? h("small", {}, label.guideline) : null,
  );
  return [h("h2", {}, t("labels")), [...editor.labels.values()].map(createButton)];
}

export function createDetailPanel(editor) {
  const { differences, notes, queue } = editor.annotation;
  return [
    notes.map(([user, note]) => h("div.banner.note", {}, h("b", {}, t("flaggedBy", user)), note)),
    differences.length ? createReadings(editor) : createFocusCard(editor),
    createProblemList(editor),
    queue === "identifiers" && h("p.muted", {}, t("identifiersHelp")),
    !differences.length && h("section", {}, h("h2", {}, t("keyboard")), createShortcutList(BASIC_SHORTCUTS)),
  ];
}

function createFocusCard(editor) {
  const mark = editor.focus;
  if (!mark) return h("section", {}, h("h2", {}, t("selection")), h("div.card.focus.empty", {}, t("selectHint")));
  const label = findLabel(editor.labels, mark.label);
  const createButton = (name, key, onclick) => h("button.button.small", { onclick }, t(name), createKey(key));
  return h("section", {}, h("h2", {}, t(mark.isSuggestion ? "suggestion" : "selection")), h(
    "div.card.focus", { style: { "--hue": label.hue } },
    h("p.mention", { lang: "zh-CN" }, editor.getMention(mark)),
    h("span.chip", {}, label.title),
    h("div.actions", {},
      mark.isSuggestion && createButton("accept", "Space", () => editor.acceptMark()),
      createButton(mark.isSuggestion ? "reject" : "remove", "X", () => editor.removeMark()),
      createButton("repeats", "R", () => editor.markRepeats())),
  ));
}

function createProblemList(editor) {
  const items = editor.annotation.problems.length ? editor.marks.flatMap(
    (mark) => editor.findProblems(mark).map(({ kind, severity }) => h(
      `button.problem-item.${severity}`, { onclick: () => editor.setFocus(mark) },
      h("b", {}, editor.getMention(mark)), t(`problem.${kind}`),
    )),
  ) : [];
  return items.length > 0 && h("section", {}, h("h2", {}, t("ruleChecks")), items.slice(0, MAX_LISTED_PROBLEMS));
}
