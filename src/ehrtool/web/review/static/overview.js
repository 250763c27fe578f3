// The lead's page: progress, the learning curve, labels, annotators and agreement.

import { requestJson } from "./api.js";
import { createBars, createCurve } from "./charts.js";
import { showCommitDialog } from "./commit.js";
import { createElement as h, setChildren, showDialog } from "./dom.js";
import { translate as t } from "./i18n.js";
import { findLabel, getLabels } from "./labels.js";

const PROGRESS_STATUSES = ["stored", "finished", "single", "disputed", "flagged", "started", "open"];
const MAX_GUIDELINE_CHARACTERS = 1000;

const formatScore = (fraction) => (fraction == null ? "–" : (100 * fraction).toFixed(1));
const createCard = (name, title, ...children) => h(`section.card.${name}`, {}, h("h2", {}, title), children);

export class OverviewPage {
  element = h("div.overview");
  queue = "overview";
  #summary = null;

  constructor(application) {
    this.application = application;
  }

  open() {
    return this.refresh();
  }

  flush() {
    return true;
  }

  async refresh() {
    const summary = await requestJson("lead/summary");
    if (JSON.stringify(summary) === JSON.stringify(this.#summary)) return;
    this.#summary = summary;
    this.application.session.counts = summary.counts;
    this.application.renderHeader();
    this.render();
  }

  render() {
    const summary = this.#summary;
    if (!summary) return;
    setChildren(
      this.element,
      createProgress(summary),
      this.#createCommit(summary),
      createLearning(summary),
      this.#createLabels(summary),
      createAnnotators(summary),
      this.#createAgreement(summary),
    );
  }

  #createCommit(summary) {
    const { single, disputed, flagged } = summary.statuses;
    return createCard(
      "commit", t("corpusVersion", summary.corpus),
      h("div.row", {},
        h("p.figure.grow", {}, h("b", {}, summary.ready.toLocaleString()), t("ready")),
        h("button.button.primary", {
          id: "commit", onclick: () => showCommitDialog(summary, () => this.refresh()),
        }, t("commit"), "…")),
      single + disputed + flagged > 0 && h("p.muted", {}, t("waiting", single + disputed + flagged)),
    );
  }

  #createLabels({ labels: counts, agreement }) {
    const [labels, totals] = [getLabels(this.application.session), new Map(counts)];
    const rows = [...new Set([...labels.keys(), ...totals.keys()])].map((name) => {
      const f1 = agreement && Object.hasOwn(agreement.labels, name) ? agreement.labels[name].f1 : null;
      const note = f1 === null ? "" : t("labelAgreement", formatScore(f1));
      return { ...findLabel(labels, name), value: totals.get(name) ?? 0, note };
    });
    const button = h("button.button.small", { id: "guidelines", onclick: () => this.#editGuidelines() }, t("editGuidelines"));
    return createCard("label-counts", [t("labelCounts"), button], createBars(rows));
  }

  #createAgreement({ agreement, recurring }) {
    if (!agreement) return createCard("agreement", t("agreement"), h("p.muted", {}, t("noAgreement")));
    const { typed, boundary, kappa } = agreement.overall;
    const figures = [[formatScore(typed), "F1"], [formatScore(boundary), t("boundaryF1")], [kappa?.toFixed(2) ?? "–", "κ"]];
    return createCard(
      "agreement", [t("agreement"), h("small", {}, t("sharedRecords", agreement.records))],
      h("div.row.figures", {}, figures.map(([value, name]) => h("p.figure", {}, h("b", {}, value), name))),
      recurring.length > 0 && h("div.recurring", {}, h("span.muted", {}, t("recurring")), recurring.map(
        ({ mention, count, id }) => h("button.button.small", {
          onclick: () => this.application.showPage("disputes", id),
        }, mention, h("span.muted", {}, `×${count}`)),
      )),
    );
  }

  #editGuidelines() {
    const { labels } = this.application.session;
    const fields = labels.map(({ guideline }) => h("textarea", { rows: 2, maxlength: MAX_GUIDELINE_CHARACTERS }, guideline));
    const saveGuidelines = async () => {
      for (const [index, label] of labels.entries()) {
        const text = fields[index].value.toWellFormed();
        if (text !== label.guideline) await requestJson("lead/guidelines", { label: label.name, text });
        label.guideline = text;
      }
      dialog.close();
    };
    const dialog = showDialog(
      t("editGuidelines"),
      labels.map(({ name }, index) => h("label.field", {}, h("b", {}, name), fields[index])),
      h("footer", {},
        h("button.button", { onclick: () => dialog.close() }, t("cancel")),
        h("button.button.primary", { onclick: saveGuidelines }, t("save"))),
    );
  }
}

function createProgress({ statuses }) {
  const parts = PROGRESS_STATUSES.filter((status) => statuses[status]);
  const total = parts.reduce((sum, status) => sum + statuses[status], 0);
  return createCard(
    "progress", t("progress"),
    h("p.figure", {}, h("b", {}, (statuses.stored + statuses.finished).toLocaleString()), t("ofRecords", total)),
    h("div.stack", {}, parts.map((status) => h(`div.${status}`, { style: { "flex-grow": `${statuses[status]}` } }))),
    h("div.legend", {}, parts.map((status) => h(
      "span", {}, h(`i.${status}`), t(`task.${status}`), h("b", {}, statuses[status].toLocaleString()),
    ))),
  );
}

function createLearning({ curve, model, training }) {
  const points = curve.filter(({ f1 }) => f1 !== null);
  const [before, last] = points.slice(-2);
  const gain = last?.gain?.toLocaleString("en", { signDisplay: "always", maximumFractionDigits: 1 });
  const status = model.activity
    ? h("span.pill.busy", {}, t(`activity.${model.activity}`))
    : h("small", {}, t("nextTraining", Math.max(model.next_training - training, 0)));
  return createCard(
    "learning", [t("curve"), status],
    points.length ? createCurve(points) : h("p.muted.blank", {}, t("noCurve")),
    h("p.muted", {},
      gain && t("lastGain", last.records - before.records, gain, last.held_out), " ", t(`source.${model.source}`)),
    model.error !== "" && h("p.banner.danger", {}, model.error),
  );
}

function createAnnotators({ annotators, agreement }) {
  const getAgreement = (index) => {
    const scores = (agreement?.typed[index] ?? []).filter((score, other) => other !== index && score !== null);
    return scores.length ? scores.reduce((a, b) => a + b) / scores.length : null;
  };
  const createRow = ({ name, done = 0, skipped = 0, flagged = 0, exposed = 0 }, index) => h("tr", {}, [
    name === "lead" ? t("user.lead") : name, done.toLocaleString(), skipped, flagged + exposed, formatScore(getAgreement(index)),
  ].map((value) => h("td", {}, value)));
  const headers = ["annotator", "status.done", "status.skipped", "status.flagged", "agreementWithOthers"];
  return createCard("annotators", t("annotators"), annotators.length
    ? h("table", {}, h("tr", {}, headers.map((name) => h("th", {}, t(name)))), annotators.map(createRow))
    : h("p.muted", {}, t("noAnnotators")));
}
