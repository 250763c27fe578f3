// What a queue shows when nothing waits in it.

import { requestJson } from "./api.js";
import { createElement as h } from "./dom.js";
import { translate as t } from "./i18n.js";

/** Return the content of the queue `page`. `lastId` is the annotation that it last had open. */
export async function createEmptyState(page, lastId) {
  const { queue } = page;
  const summary = ["errors", "identifiers"].includes(queue) && await requestJson("lead/summary");
  const isBusy = queue === "errors" ? summary.model.is_searching : queue === "identifiers" && summary.unscanned > 0;
  const state = isBusy ? "busy" : queue === "errors" && !summary.has_searched ? "new" : "empty";
  const startSearch = async () => {
    await requestJson("lead/label-errors", {});
    page.render();
  };
  return h(
    "section.card.placeholder", {},
    h(isBusy ? "div.spinner" : "div.symbol", {}, { empty: "✓", new: "?" }[state]),
    h("h1", {}, t(`${state}.${queue}`)),
    h("p.muted", {}, t(`${state}.${queue}.detail`, summary.unscanned)),
    queue === "errors" && !isBusy && summary.model.error !== "" && h("p.banner.danger", {}, summary.model.error),
    h("div.actions", {},
      lastId && h("button.button", { id: "previous", onclick: () => page.goBack() }, t("previous")),
      queue === "errors" && !isBusy && h("button.button.primary", { id: "search", onclick: startSearch }, t("search"))),
  );
}
