// Rendering. Parallel edges with the same relation and assertion are merged, with all their evidence.
const PAGE_STYLE = getComputedStyle(document.body);
const [TEXT_COLOUR, MUTED_COLOUR, BACKGROUND_COLOUR, LINK_COLOUR] = ["--ink", "--soft", "--page", "--link"].map((name) => PAGE_STYLE.getPropertyValue(name).trim());
const KIND_COLOURS = {
  Patient: TEXT_COLOUR, Disease: "#8a4fd0", Symptom: "#e3b505", Examination: "#d64545", Test: "#e377b5",
  Finding: "#f08c2e", Operation: "#2563c9", Drug: "#1f9d61", Anatomy: "#5bb8c9", Other: "#a08262", Category: MUTED_COLOUR,
};
const RELATION_COLOURS = {
  Treatment: "#1f9d61", Early_Symptom: "#c99a00", Result: "#d64545", Inferred_Diagnosis: "#8a4fd0",
  Medical_Entity: LINK_COLOUR, Belong_To: LINK_COLOUR,
};
const ASSERTION_STYLES = {
  present: ["#7d8899", "solid"], absent: ["#bb2f2f", "dotted"], possible: ["#b26a00", "dashed"], family: ["#2b7bb9", "dashed"],
};

// Lengths are in pixels.
const FONT_SIZE = 13;
const LINE_HEIGHT = 16;
const BOX_PADDING = { x: 7, y: 4 };
const MAX_LABEL_WIDTH = 7 * FONT_SIZE;
const MAX_LABEL_LINES = 2;
const VIEWPORT_PADDING = 16;
const PATH_STEP = 110;
const ROOT_Y = BUS_Y - 36;
// In a view with more edges, those of several patients are faint until they are highlighted.
const MAX_PROMINENT_EDGES = 60;

const textMeasurer = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${FONT_SIZE}px ${PAGE_STYLE.fontFamily}` });
const cy = cytoscape({
  container: document.getElementById("canvas"),
  minZoom: 0.15,
  maxZoom: 3,
  boxSelectionEnabled: false,
  style: [
    { selector: "node", style: {
      shape: "round-rectangle", "corner-radius": 5, width: "data(width)", height: "data(height)",
      "background-color": "data(colour)", "background-opacity": 0.13, "border-width": 1.25, "border-color": "data(colour)",
      label: "data(label)", color: TEXT_COLOUR, "font-size": FONT_SIZE, "font-family": PAGE_STYLE.fontFamily,
      "text-valign": "center", "text-wrap": "wrap", "line-height": LINE_HEIGHT / FONT_SIZE,
    } },
    { selector: "node.Patient, node.Category", style: { "background-opacity": 1, "border-width": 0, color: BACKGROUND_COLOUR } },
    { selector: "node.unconfirmed", style: { "background-opacity": 0, "border-style": "dashed", color: MUTED_COLOUR } },
    { selector: "edge", style: {
      width: "data(width)", "line-color": "data(colour)", "line-style": "data(stroke)", "curve-style": "bezier",
    } },
    { selector: "edge[weights]", style: {
      "curve-style": "round-segments", "segment-radii": 6, "edge-distances": "endpoints",
      "source-endpoint": "data(start)", "target-endpoint": "data(end)", "segment-weights": "data(weights)", "segment-distances": "data(distances)",
    } },
    // A shared trunk takes the colour of the edges to present entities.
    { selector: "edge[stroke = 'solid']", style: { "z-index": 1 } },
    { selector: "edge.clinical", style: {
      "target-arrow-shape": "triangle", "target-arrow-color": "data(colour)", "arrow-scale": 0.8, "z-index": 2,
    } },
    { selector: "edge.background", style: { "line-opacity": 0.35 } },
    { selector: "edge.lit", style: { "z-index": 3, "line-opacity": 1 } },
    { selector: "edge.lit[stroke = 'solid']", style: { "line-color": (edge) => (edge.hasClass("clinical") ? edge.data("colour") : MUTED_COLOUR) } },
    { selector: "edge:selected, edge.path", style: { width: 3 } },
    { selector: "edge.path", style: {
      label: "data(label)", color: TEXT_COLOUR, "font-size": 12, "font-family": PAGE_STYLE.fontFamily,
      "text-background-color": BACKGROUND_COLOUR, "text-background-opacity": 1, "text-background-padding": 3,
    } },
    { selector: "node:selected", style: { "border-width": 3 } },
    { selector: "node.faded", style: { opacity: 0.3 } },
    { selector: "edge.faded", style: { opacity: 0.08 } },
  ],
});

function drawView({ anchors, edges: shown, isPath, patientCounts }) {
  const lines = new Map();
  for (const edge of new Set(shown)) {
    const key = [edge.source.id, edge.target.id, edge.relation, edge.assertion].join("-");
    if (!lines.has(key)) lines.set(key, []);
    lines.get(key).push(edge);
  }
  const members = [...new Set([...anchors, ...shown.flatMap((edge) => [edge.source, edge.target])])];
  const states = new Map(members.map((node) => [node, new Set()]));
  for (const edge of shown.filter((each) => each.patient)) {
    states.get(edge.source).add("present");
    states.get(edge.target).add(edge.assertion ?? "present");
  }
  const boxes = new Map(members.map((node) => [node, createBox(node, states.get(node), patientCounts?.get(node))]));
  const links = [...lines].map(([id, evidence]) => {
    const [edge] = evidence;
    return { id, evidence, edge, source: boxes.get(edge.source), target: boxes.get(edge.target) };
  });
  if (isPath) arrangePath(anchors, shown, boxes); else arrangeGraph([...boxes.values()], links);
  cy.elements().remove();
  cy.add([...boxes.values().map(createNodeElement), ...links.map(createEdgeElement)]);
  if (isPath) cy.edges().addClass("path");
  else if (cy.nodes(".Patient").length > 1 && cy.edges().length > MAX_PROMINENT_EDGES) cy.nodes(".Patient").connectedEdges().addClass("background");
  fitViewport();
}

function createBox(node, states, patientCount) {
  const isUnconfirmed = states.size > 0 && !states.has("present");
  const suffix = isUnconfirmed ? ` (${[...states].join(", ")})` : patientCount ? ` · ${patientCount.toLocaleString("en")}` : "";
  const lines = node.kind === "Patient"
    ? [node.title, node.diagnosis].filter(Boolean).flatMap((text) => wrapLabel(text, "", 1))
    : wrapLabel(node.name, suffix, MAX_LABEL_LINES);
  const width = Math.ceil(Math.max(...lines.map(measureText))) + 2 * BOX_PADDING.x;
  return { node, isUnconfirmed, label: lines.join("\n"), width, height: lines.length * LINE_HEIGHT + 2 * BOX_PADDING.y };
}

function measureText(text) { return textMeasurer.measureText(text).width; }

// The lines of `name` and `suffix`. The end of `name` is elided until they fit `maxLineCount` lines.
function wrapLabel(name, suffix, maxLineCount) {
  const tokens = truncateName(name, 40).replace(/\s+/g, " ").match(/[\w.]{1,9}|./gu) ?? [];
  for (let count = tokens.length; ; count--) {
    const lines = [""];
    for (const token of [...tokens.slice(0, count), count < tokens.length ? "…" : "", suffix].filter(Boolean)) {
      if (lines.at(-1) && measureText(lines.at(-1) + token) > MAX_LABEL_WIDTH) lines.push(token.trimStart());
      else lines[lines.length - 1] += token;
    }
    if (lines.length <= maxLineCount || count <= 1) return lines;
  }
}

// A node cannot be dragged, as its edges would leave their routes: dragging it pans the view.
function createNodeElement({ node, isUnconfirmed, label, x, y, width, height }) {
  return {
    data: { id: String(node.id), label, width, height, colour: KIND_COLOURS[node.kind] },
    position: { x, y },
    classes: [node.kind, isUnconfirmed ? "unconfirmed" : ""],
    pannable: true,
  };
}

function createEdgeElement(link) {
  const { id, edge, evidence } = link;
  const [colour, stroke] = isPresent(edge) ? [RELATION_COLOURS[edge.relation], "solid"] : ASSERTION_STYLES[edge.assertion];
  const width = isClinical(edge) ? Math.min(1.4 + Math.log2(evidence.length) / 4, 3) : 1.2;
  const label = isPresent(edge) ? edge.relation : edge.assertion;
  return {
    data: { id, source: String(edge.source.id), target: String(edge.target.id), colour, stroke, width, label, ...(link.route && convertRoute(link)) },
    scratch: { evidence },
    classes: isClinical(edge) ? "clinical" : "",
  };
}

// A single patient is the root, above the columns. Several patients are the first column.
function arrangeGraph(boxes, links) {
  const patientBoxes = boxes.filter((box) => box.node.kind === "Patient");
  const root = patientBoxes.length === 1 ? patientBoxes[0] : null;
  const rootHeight = root ? root.height / 2 - ROOT_Y : 0;
  const viewport = { width: cy.width() - 2 * VIEWPORT_PADDING, height: cy.height() - 2 * VIEWPORT_PADDING - rootHeight };
  const columns = arrangeColumns(boxes.filter((box) => box !== root), links, viewport, !root);
  if (root) Object.assign(root, { x: (columns.at(-1)?.right ?? 0) / 2, y: ROOT_Y });
  routeLinks(links, columns, root);
}

// One column, in which each edge joins two adjacent boxes.
function arrangePath([from, to], path, boxes) {
  const order = path.reduce((seen, edge) => [...seen, getOtherEnd(edge, seen.at(-1))], [from]);
  [...new Set([...order, to])].forEach((node, step) => Object.assign(boxes.get(node), { x: 0, y: step * PATH_STEP }));
}

function fitViewport() {
  cy.fit(undefined, VIEWPORT_PADDING);
  if (cy.zoom() > 1.3) cy.zoom(1.3).center();
}

// Dim everything but `elements`; with none, dim nothing.
function highlightElements(elements) {
  cy.elements().removeClass("faded lit");
  if (elements) cy.elements().difference(elements.addClass("lit")).addClass("faded");
}
