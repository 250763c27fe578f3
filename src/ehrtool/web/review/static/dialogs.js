// The editor's dialogs: help, and flagging a record.

import { createElement as h, createKey, showDialog } from "./dom.js";
import { translate as t } from "./i18n.js";

const MAX_NOTE_CHARACTERS = 1000;
const RULE_COUNT = 5;
const SHORTCUTS = [
  ["1 2 3", "label"], ["⇧ 1", "labelAll"], ["R", "repeats"], ["Space", "accept"], ["X", "reject"],
  ["⇧ X", "rejectAll"], ["A", "acceptAll"], ["Tab", "focus"], ["⇧ ← →", "end"], ["[ ]", "start"],
  ["← → ↑ ↓", "caret"], ["Z", "undo"], ["Enter", "submit"], ["⇧ Enter", "acceptAndSubmit"],
  ["S", "skip"], ["F", "flag"], ["B N", "navigate"], ["Q W E", "reading"],
];

/** Return a list of the shortcuts called `names`; by default, all. */
export function createShortcutList(names) {
  const rows = SHORTCUTS.filter(([, name]) => names?.includes(name) ?? true);
  return h("dl.shortcuts", {}, rows.map(([keys, name]) => h(
    "div", {}, h("dt", {}, keys.split(" ").map(createKey)), h("dd", {}, t(`shortcut.${name}`)),
  )));
}

export function showHelp() {
  const dialog = showDialog(
    t("help"),
    createShortcutList(),
    h("p.muted", {}, t("mouseHelp")),
    h("h3", {}, t("rules")),
    h("ol", {}, Array.from({ length: RULE_COUNT }, (_, index) => h("li", {}, t(`rule.${index + 1}`)))),
    h("footer", {}, h("button.button", { onclick: () => dialog.close() }, t("close"))),
  );
  dialog.classList.add("wide");
}

/** Ask why a record is flagged, and call `onFlag` with its new `status` and `note`. */
export function showFlagDialog(initialNote, onFlag) {
  const note = h("textarea", { rows: 3, maxlength: MAX_NOTE_CHARACTERS, placeholder: t("flagNote") }, initialNote);
  const createOption = (status) => h(
    "label.option", {},
    h("input", { type: "radio", name: "status", value: status, checked: status === "flagged" }),
    h("span", {}, h("b", {}, t(`flag.${status}`)), h("small", {}, t(`flag.${status}.detail`))),
  );
  const form = h(
    "form",
    {
      onsubmit: (event) => {
        event.preventDefault();
        dialog.close();
        onFlag({ status: form.elements.status.value, note: note.value.toWellFormed() });
      },
    },
    ["flagged", "exposed"].map(createOption),
    note,
    h("footer", {},
      h("button.button", { type: "button", onclick: () => dialog.close() }, t("cancel")),
      h("button.button.primary", {}, t("flag"))),
  );
  const dialog = showDialog(t("flagTitle"), form);
}
