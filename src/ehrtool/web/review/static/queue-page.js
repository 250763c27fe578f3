// The page of one queue: moving between its annotations, and the frame around the editor.

import { requestJson } from "./api.js";
import { showFlagDialog } from "./dialogs.js";
import { createElement as h, createKey, setChildren, showToast, updateChildren } from "./dom.js";
import { Editor } from "./editor.js";
import { createEmptyState } from "./empty-state.js";
import { translate as t } from "./i18n.js";
import { parseMarks, serializeMarks } from "./marks.js";
import { createDetailPanel, createLabelPanel } from "./panels.js";

export class QueuePage {
  element = h("div.queue", {
    // A button that took the focus would lose the selection, and receive Space and Enter.
    onmousedown: (event) => event.target.closest("button, .tag") && event.preventDefault(),
    onmouseup: (event) => event.target.closest("button") || setTimeout(() => this.editor?.view.showMenu()),
  });
  editor = null;
  #isLoaded = false;
  #isLoading = false;
  #lastId = null;
  #rejection = null;
  #regions = {};

  /** `application` has the `session`, and draws the header. */
  constructor(application, queue) {
    this.application = application;
    this.queue = queue;
  }

  /** Open the annotation `id`, or by default the next unfinished one. */
  async open(id) {
    if (!(await this.#leaveAnnotation())) return;
    try {
      const body = { after_id: this.editor?.annotation.id ?? 0 };
      const annotation = await (id ? requestJson(`annotations/${id}`) : requestJson(`queues/${this.queue}/next`, body));
      this.#showAnnotation(annotation);
    } finally {
      this.#isLoading = false;
      if (this.editor) this.editor.isLocked = false;
    }
  }

  /** Look for new work, if none is open. */
  async refresh() {
    if (!this.editor) await this.open();
  }

  /** Return whether every edit is saved, so that the page may be left. */
  async flush() {
    return (await this.editor?.saver.flush()) ?? true;
  }

  submit(acceptsAll = false) {
    if (acceptsAll) this.editor.acceptAll();
    const { suggestions } = this.editor;
    if (suggestions.length) {
      this.editor.setFocus(suggestions[0]);
      showToast(t("unconfirmed", suggestions.length));
    } else {
      this.#finishAnnotation({ status: "done", note: "" });
    }
  }

  async skip() {
    const { editor } = this;
    await this.#finishAnnotation(editor.content.status === "draft" ? { status: "skipped" } : {});
    if (this.editor !== editor && this.editor?.annotation.id === editor.annotation.id) showToast(t("lastEntry"));
  }

  flag() {
    if (this.queue !== "annotate") return;
    showFlagDialog(this.editor.content.note, (changes) => this.#finishAnnotation(changes));
  }

  goBack() {
    const id = this.editor ? this.editor.annotation.previous_id : this.#getLastId();
    if (id) this.open(id);
  }

  goForward() {
    const { annotation, content } = this.editor;
    if (annotation.next_id || content.status !== "draft") this.open(annotation.next_id);
  }

  /** Show the saved version of an annotation whose `edit` the server refused. */
  async showRejection(rejection) {
    if (rejection.error.status === 404) {
      showToast(t("removed"));
      return this.#showAnnotation(await requestJson(`queues/${this.queue}/next`, {}));
    }
    this.#showAnnotation(await requestJson(`annotations/${rejection.id}`), rejection);
  }

  #getLastId() {
    return this.#lastId ?? this.application.session.last_ids[this.queue];
  }

  async #leaveAnnotation() {
    if (this.#isLoading) return false;
    this.#isLoading = true;
    if (this.editor) this.editor.isLocked = true;
    if (await this.flush()) return true;
    this.#isLoading = false;
    if (this.editor) this.editor.isLocked = false;
    return false;
  }

  #finishAnnotation(changes) {
    this.editor.update(changes);
    return this.open();
  }

  #showAnnotation(annotation, rejection = null) {
    const wasEmpty = this.#isLoaded && !this.editor;
    this.#lastId = this.editor?.annotation.id ?? this.#lastId;
    [this.#isLoaded, this.#rejection] = [true, rejection];
    this.editor = annotation && new Editor(this.application.session, annotation);
    if (annotation) {
      this.queue = annotation.queue;
      this.application.session.counts = annotation.counts;
      this.editor.addEventListener("change", () => this.#renderEditor());
      this.editor.saver.addEventListener("change", () => this.application.renderHeader());
      this.editor.saver.addEventListener("reject", ({ detail }) => this.showRejection(detail));
    } else if (!wasEmpty) {
      this.application.session.counts[this.queue] = 0;
    }
    this.render();
    this.application.renderHeader();
    if (this.editor?.focus) this.editor.view.scrollToRange(this.editor.focus);
  }

  async render() {
    if (!this.editor) {
      const content = this.#isLoaded && await createEmptyState(this, this.#getLastId());
      return this.editor || setChildren(this.element, content);
    }
    const [labels, top, notices, bottom, details] = ["aside.labels", "header", "div", "footer", "aside.details"]
      .map((selector) => h(selector));
    this.#regions = { labels, top, notices, bottom, details };
    this.element.classList.toggle("comparing", this.editor.annotation.differences.length > 0);
    setChildren(this.element, labels, h("section.card.record", {}, top, notices, this.editor.view.element, bottom), details);
    this.#renderEditor();
    this.editor.view.element.focus({ preventScroll: true });
  }

  #renderEditor() {
    const { editor } = this;
    const { labels, top, notices, bottom, details } = this.#regions;
    updateChildren(labels, createLabelPanel(editor));
    updateChildren(top, this.#createTitle());
    setChildren(notices, this.#createNotices());
    updateChildren(bottom, this.#createActions());
    setChildren(details, createDetailPanel(editor));
    details.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    editor.view.render();
  }

  #createTitle() {
    const { annotation, content, suggestions, marks } = this.editor;
    const canGoForward = annotation.next_id || content.status !== "draft";
    const createArrow = (name, symbol, key, isEnabled, onclick) => h("button.button.small", {
      id: name, title: `${t(name)} (${key})`, "aria-label": t(name), disabled: !isEnabled, onclick,
    }, symbol);
    return [
      h("h1", {}, t("record", annotation.number)),
      content.status !== "draft" && h(`span.pill.${content.status}`, {}, t(`status.${content.status}`)),
      annotation.is_blind && this.queue === "annotate" && h("span.pill", { title: t("blindDetail") }, t("blind")),
      h("span.muted.grow", {},
        t("markCount", marks.length - suggestions.length),
        suggestions.length > 0 && ` · ${t("suggestionCount", suggestions.length)}`),
      createArrow("previous", "←", "B", annotation.previous_id, () => this.goBack()),
      createArrow("next", "→", "N", canGoForward, () => this.goForward()),
    ];
  }

  #createNotices() {
    const { annotation } = this.editor;
    return [
      this.queue === "identifiers" && h("div.banner.warning", {}, t("originalText")),
      annotation.is_superseded && h("div.banner", {}, t("superseded")),
      this.#rejection && this.#createRejectionNotice(this.#rejection),
    ];
  }

  #createRejectionNotice({ edit, error, text_hash }) {
    const { editor } = this;
    const hasSameText = text_hash === editor.annotation.text_hash;
    const describeEdit = (marks, status) => JSON.stringify([serializeMarks(marks), status]);
    const marks = parseMarks(edit);
    if (hasSameText && describeEdit(marks, edit.status) === describeEdit(editor.marks, editor.content.status)) {
      return null;
    }
    const closeNotice = (changes) => {
      this.#rejection = null;
      if (changes) editor.update(changes);
      else this.#renderEditor();
    };
    const message = error.status === 409 ? t(hasSameText ? "conflict" : "textChanged") : t("refused", error.message);
    return h(
      "div.banner.danger", { id: "conflict", role: "alert" }, h("span.grow", {}, message),
      hasSameText && h("button.button.small", { id: "restore", onclick: () => closeNotice({ marks }) }, t("restoreMine")),
      h("button.button.small", { onclick: () => closeNotice() }, t("keepSaved")),
    );
  }

  #createActions() {
    const { editor } = this;
    const count = editor.suggestions.length;
    const createButton = (name, key, onclick, isEnabled = true) => h(
      "button.button", { id: name, disabled: !isEnabled, onclick }, t(name), createKey(key),
    );
    return [
      createButton("undo", "Z", () => editor.undo(), editor.undoStack.length > 0),
      createButton("skip", "S", () => this.skip()),
      this.queue === "annotate" && createButton("flag", "F", () => this.flag()),
      h("span.grow"),
      h("button.button.primary", { id: "submit", onclick: (event) => event.detail > 1 || this.submit(true) },
        count ? t("acceptAndSubmit", count) : t("submit"), createKey(count ? "⇧ Enter" : "Enter")),
    ];
  }
}
