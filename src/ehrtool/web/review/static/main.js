// The application: the header, the current page, and the connection to the server.

import { connection, RequestError, requestJson } from "./api.js";
import { showHelp } from "./dialogs.js";
import { createElement as h, setChildren, showToast, updateChildren } from "./dom.js";
import { getLanguageTag, toggleLanguage, translate as t } from "./i18n.js";
import { OverviewPage } from "./overview.js";
import { QueuePage } from "./queue-page.js";
import { recoverEdits } from "./saver.js";
import { handleKey } from "./shortcuts.js";

const PAGES = ["overview", "annotate", "disputes", "errors", "identifiers"];
const PAGE_STORAGE_KEY = "ehrtool-review-page";
const POLL_MILLISECONDS = 5000;
const RECONNECT_MILLISECONDS = 1000;
const [header, offline, view] = ["header", "offline", "view"].map((id) => document.getElementById(id));

class Application {
  session = null;
  page = null;

  /** Show the page `name`, and in a queue the annotation `id`. */
  async showPage(name, id) {
    if (this.page && !(await this.page.flush())) return;
    this.#mountPage(name);
    await this.page.open(id);
  }

  /** Fetch the session and the page's data, now and then periodically. */
  async poll() {
    try {
      if (!document.hidden || !this.page) await this.#refresh();
    } catch (error) {
      if (error.status === 401 && !this.page) return this.#showInvalidLink();
      reportError(error);
    }
    setTimeout(() => this.poll(), connection.isOnline ? POLL_MILLISECONDS : RECONNECT_MILLISECONDS);
  }

  renderHeader() {
    const { session, page } = this;
    const state = page?.editor?.saver.state;
    document.documentElement.lang = getLanguageTag();
    offline.hidden = connection.isOnline;
    offline.textContent = t("offline");
    const createTab = (name) => h(
      "button", { id: `tab-${name}`, "aria-current": name === page?.queue && "page", onclick: () => this.showPage(name) },
      t(`page.${name}`), session.counts[name] > 0 && h("span.badge", {}, session.counts[name]),
    );
    const switchLanguage = () => {
      toggleLanguage();
      this.renderHeader();
      this.page?.render();
    };
    updateChildren(
      header,
      h("div.brand", {}, h("img", { src: "static/icon.svg", alt: "" }), h("b", {}, "ehrtool"), h("span", {}, session?.corpus)),
      h("nav.grow", {}, session?.is_lead && PAGES.map(createTab)),
      state && h(`span.save-state.${state}`, { id: "save-state" }, t(state)),
      session?.counts.done > 0 && h("span.muted", {}, t("doneCount", session.counts.done)),
      h("button", { id: "help", onclick: showHelp }, t("help")),
      h("button", { id: "language", onclick: switchLanguage }, t("otherLanguage")),
      session && h("span.user", {}, session.is_lead ? t("user.lead") : session.user),
    );
  }

  async #refresh() {
    const session = await requestJson("session");
    const hasChanged = JSON.stringify(session) !== JSON.stringify(this.session);
    this.session = Object.assign(this.session ?? {}, session);
    if (hasChanged) this.renderHeader();
    if (this.page) return this.page.refresh();
    document.title = `${session.corpus} · ehrtool review`;
    const rejection = await recoverEdits(session);
    if (rejection) return this.#mountPage("annotate").showRejection(rejection);
    await this.showPage(session.is_lead ? sessionStorage.getItem(PAGE_STORAGE_KEY) ?? "overview" : "annotate");
  }

  #mountPage(name) {
    if (this.session.is_lead) sessionStorage.setItem(PAGE_STORAGE_KEY, name);
    this.page = name === "overview" ? new OverviewPage(this) : new QueuePage(this, name);
    setChildren(view, this.page.element);
    this.renderHeader();
    return this.page;
  }

  #showInvalidLink() {
    setChildren(view, h(
      "section.card.placeholder", { id: "invalid-link" },
      h("div.symbol", {}, "!"), h("h1", {}, t("invalidLink")), h("p.muted", {}, t("invalidLink.detail")),
    ));
  }
}

function handleError(event) {
  const error = event.reason ?? event.error;
  if (!(error instanceof RequestError)) return;
  event.preventDefault();
  if (error.status) showToast(error.status === 401 ? t("invalidLink") : t("failed", error.message));
}

const application = new Application();
connection.addEventListener("change", () => application.renderHeader());
header.addEventListener("mousedown", (event) => event.preventDefault());
document.addEventListener("selectionchange", () => application.page?.editor?.view.renderCursor());
addEventListener("keydown", (event) => application.page && handleKey(event, application.page));
addEventListener("hashchange", () => location.reload());
addEventListener("error", handleError);
addEventListener("unhandledrejection", handleError);
addEventListener("beforeunload", (event) => {
  if ((application.page?.editor?.saver.state ?? "saved") !== "saved") event.preventDefault();
});
application.renderHeader();
application.poll();
