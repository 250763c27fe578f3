// The dialogs that commit the finished records, and report what was held.

import { requestJson } from "./api.js";
import { createElement as h, showDialog } from "./dom.js";
import { translate as t } from "./i18n.js";

const MAX_LISTED_RECORDS = 30;

/** Ask for the options of a commit, given the lead's `summary`. Call `onCommit` after it. */
export function showCommitDialog(summary, onCommit) {
  const { single } = summary.statuses;
  const acceptSingle = h("input", { type: "checkbox", id: "accept-single" });
  const autoSplit = h("input", { type: "checkbox", id: "auto-split", checked: true });
  const createOption = (input, name, ...values) => h(
    "label.option", {}, input, h("span", {}, h("b", {}, t(name, ...values)), h("small", {}, t(`${name}.detail`))),
  );
  const commit = async ({ currentTarget: button }) => {
    [button.disabled, button.textContent] = [true, t("committing")];
    try {
      const body = { accept_single: acceptSingle.checked, auto_split: autoSplit.checked };
      showReport(await requestJson("lead/commit", body, { hasTimeout: false }));
      onCommit();
    } finally {
      dialog.close();
    }
  };
  const dialog = showDialog(
    t("commitTitle"),
    h("p", {}, t("commitDetail", summary.ready)),
    summary.corrected > 0 && h("p", {}, t("commitCorrected", summary.corrected)),
    single > 0 && createOption(acceptSingle, "acceptSingle", single),
    !summary.has_test_split && createOption(autoSplit, "autoSplit"),
    h("footer", {},
      h("button.button", { onclick: () => dialog.close() }, t("cancel")),
      h("button.button.primary", { id: "confirm-commit", onclick: commit }, t("commit"))),
  );
}

function showReport({ corpus, updated, corrected, splits, notes, held }) {
  const createGroup = ([reason, records]) => h(
    "div.held", {},
    h("b", {}, `${t(`held.${reason}`)} · ${records.length}`),
    h("p.muted", {}, t(`held.${reason}.detail`)),
    records.slice(0, MAX_LISTED_RECORDS).map(({ record, cause }) => h("code", {}, record, cause && `: ${cause}`)),
    records.length > MAX_LISTED_RECORDS && "…",
  );
  const dialog = showDialog(
    updated || corrected ? t("committed", updated, corpus) : t("unchanged", corpus),
    h("p", {}, t("splits", splits.train, splits.dev, splits.test)),
    corrected > 0 && h("p", {}, t("corrected", corrected)),
    notes.map((note) => h("p.muted", { lang: "en" }, note)),
    held.length > 0 && h("h3", {}, t("held", held.length)),
    [...Map.groupBy(held, ({ reason }) => reason)].map(createGroup),
    h("footer", {}, h("button.button", { onclick: () => dialog.close() }, t("close"))),
  );
  dialog.id = "commit-report";
}
