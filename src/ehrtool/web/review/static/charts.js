// The charts of the lead's page.

import { createElement as h } from "./dom.js";
import { translate as t } from "./i18n.js";

const CURVE = { width: 620, height: 190, left: 30, right: 22, top: 18, bottom: 22 };

/** Return a horizontal bar for each of `rows`: a `title`, a `value`, a `hue` and a `note`. */
export function createBars(rows) {
  const maximum = Math.max(1, ...rows.map(({ value }) => value));
  return h("div.bars", {}, rows.map(({ title, value, hue, note }) => [
    h("span", {}, title),
    h("div", {}, h("div.bar", { style: { "--hue": hue, width: `${(100 * value) / maximum}%` } })),
    h("b", {}, value.toLocaleString()),
    h("span.muted", {}, note),
  ]));
}

/** Return the learning curve of `points`: `f1` against training `records`. */
export function createCurve(points) {
  const { width, height, left, right, top, bottom } = CURVE;
  const maxRecords = points.at(-1).records;
  const scores = points.map(({ f1 }) => f1);
  const low = Math.min(60, 20 * Math.floor(Math.min(...scores) / 20));
  const getX = (records) => left + ((width - left - right) * records) / maxRecords;
  const getY = (f1) => top + ((height - top - bottom) * (100 - f1)) / (100 - low);
  const ticks = Array.from({ length: (100 - low) / 20 + 1 }, (_, index) => low + 20 * index);
  const line = points.map(({ records, f1 }) => `${getX(records)},${getY(f1)}`).join(" ");
  const baseline = height - bottom;
  let labelledX = Infinity;
  const labelled = points.toReversed().filter(
    ({ records }) => labelledX - getX(records) > 34 && (labelledX = getX(records)),
  );
  return h(
    "svg:svg.curve", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": t("curve") },
    ticks.map((f1) => [
      h("svg:line", { x1: left, x2: width - right, y1: getY(f1), y2: getY(f1) }),
      h("svg:text", { x: left - 6, y: getY(f1) + 4, "text-anchor": "end" }, f1),
    ]),
    h("svg:polygon", { points: `${getX(points[0].records)},${baseline} ${line} ${getX(maxRecords)},${baseline}` }),
    h("svg:polyline", { points: line }),
    points.map(({ records, f1, held_out }) => h(
      "svg:circle", { cx: getX(records), cy: getY(f1), r: 3.5 },
      h("svg:title", {}, t("curvePoint", records, f1.toFixed(1), held_out)),
    )),
    labelled.map(({ records, f1 }) => [
      h("svg:text", { x: getX(records), y: height - 5, "text-anchor": "middle" }, records),
      h("svg:text.value", { x: getX(records), y: getY(f1) - 8, "text-anchor": "middle" }, f1.toFixed(1)),
    ]),
  );
}
