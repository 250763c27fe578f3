// Controls and evidence. Record text only ever enters the page as text nodes.
const MAX_MATCHES = 8;
const MAX_EVIDENCE_CARDS = 30;

const getElement = (id) => document.getElementById(id);
let createView, view, pathStart;

function createElement(tag, properties = {}, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}
function createSwatch(className, tone, stroke = "solid", text = "") {
  return createElement("span", { className, style: `--tone: ${tone}; --stroke: ${stroke}` }, text);
}
function createCaption(text) { return createElement("p", { className: "soft" }, text); }
function createButton(text, onclick) { return createElement("button", { onclick }, text); }

function showView(make, tab) {
  createView = make;
  view = make();
  for (const id of ["one", "many"]) getElement(id).ariaPressed = id === tab;
  drawView(view);
  getElement("status").textContent = view.status;
  showHelp();
}

function showPatient(index) {
  const picker = getElement("patient");
  picker.selectedIndex = (index + patients.length) % patients.length;
  const patient = patients[picker.selectedIndex];
  showView(() => createPatientView(patient), "one");
}

function showNeighbours(node) {
  showView(() => {
    const neighbours = findNeighbours(node, new Set());
    return { anchors: [node], edges: neighbours.edges, status: `${truncateName(node.title)}: ${neighbours.added} of ${formatCount(neighbours.added + neighbours.omitted, "neighbour")}` };
  });
}

function expandNode(node) {
  const neighbours = findNeighbours(node, new Set(cy.nodes().map((drawn) => nodes[drawn.id()])));
  view = { ...view, isPath: false, edges: [...view.edges, ...neighbours.edges] };
  drawView(view);
  getElement("status").textContent = `Added ${formatCount(neighbours.added, "neighbour")} of ${truncateName(node.title)}; ${neighbours.omitted} more not shown`;
  selectNode(node);
}

function showPath(from, to) {
  const ends = `${truncateName(from.title)} and ${truncateName(to.title)}`;
  showView(() => {
    const path = findShortestPath(from, to);
    const status = path.length ? `Path between ${ends}: ${formatCount(path.length, "step")}` : `No path between ${ends} under these filters`;
    return { anchors: [from, to], edges: path, status, isPath: true };
  });
  showEvidence([createElement("h3", {}, "Path")], view.edges);
}

function selectNode(node) {
  if (pathStart && pathStart !== node) {
    const from = pathStart;
    pathStart = null;
    return showPath(from, node);
  }
  if (cy.$id(node.id).empty()) {
    if (node.kind === "Patient") showPatient(patients.indexOf(node));
    else showNeighbours(node);
  }
  cy.elements().unselect();
  highlightElements(cy.$id(node.id).select().closedNeighborhood());
  const actions = [
    createButton("Expand", () => expandNode(node)),
    createButton("Path from here", () => {
      pathStart = node;
      highlightElements();
      getElement("status").textContent = `Path from ${truncateName(node.title)}: click the other end, or search for it`;
    }),
  ];
  if (node.kind === "Patient") actions.push(createButton("Open patient", () => showPatient(patients.indexOf(node))));
  if (node.patients.size) actions.push(createButton(formatCount(node.patients.size, "patient"), () => showView(() => createCohortView(node), "many")));
  const drawn = cy.$id(node.id).connectedEdges().toArray().flatMap((line) => line.scratch("evidence"));
  showEvidence([
    createElement("p", { className: "soft" }, createSwatch("dot", KIND_COLOURS[node.kind]), ` ${node.kind}`),
    createElement("h3", { lang: "zh" }, node.caption),
    ...(node.title === node.name ? [] : [createCaption(`Name in nodes.csv: ${node.name}`)]),
    createElement("div", { className: "row actions" }, ...actions),
  ], drawn.filter((edge) => edge.patient).sort((a, b) => isClinical(b) - isClinical(a)));
}

function showEvidence(heading, evidence) {
  const more = evidence.length > MAX_EVIDENCE_CARDS ? [createCaption(`${evidence.length - MAX_EVIDENCE_CARDS} more are in relationships.csv.`)] : [];
  getElement("details").replaceChildren(...heading, createElement("h2", {}, "Evidence"), ...evidence.slice(0, MAX_EVIDENCE_CARDS).map(createEvidenceCard), ...more);
  getElement("details").scrollTop = 0;
}

function createEvidenceCard(edge) {
  const claim = createElement("p", {}, `${truncateName(edge.source.title)} `, createElement("b", {}, edge.relation), ` ${truncateName(edge.target.title)}`);
  if (isPatientEdge(edge) && edge.assertion) claim.append(createSwatch("badge", ...ASSERTION_STYLES[edge.assertion], edge.assertion));
  const citation = edge.patient
    ? [createQuote(edge), createCaption(`Record ${edge.record} (no. ${edge.position} of the input), characters ${edge.start} to ${edge.end}. Rule: ${edge.rule}.`)]
    : [createCaption("From the mention's label.")];
  return createElement("div", { className: "evidence" }, claim, ...citation);
}

function createQuote({ sentence, mentionOffsets }) {
  // Offsets count code points, where JavaScript's strings count UTF-16 units.
  const characters = [...sentence];
  const boundaries = [...new Set([0, ...mentionOffsets, characters.length])].sort((a, b) => a - b);
  const isHighlighted = (offset) => mentionOffsets.some((start, index) => index % 2 === 0 && start <= offset && offset < mentionOffsets[index + 1]);
  const segments = boundaries.slice(1).map((end, index) => {
    const text = characters.slice(boundaries[index], end).join("");
    return isHighlighted(boundaries[index]) ? createElement("mark", {}, text) : text;
  });
  return createElement("blockquote", { lang: "zh" }, ...segments);
}

function showHelp() {
  getElement("details").replaceChildren(
    createElement("h3", {}, "Explore"),
    ...[
      "Point at a node to trace its links. Click a node or a line to read the text behind it.",
      "Double-click a node to add its neighbours. Drag to pan, and scroll to zoom.",
      "For a path, click a node, choose “Path from here”, then click or search for the other end.",
      "A dashed node is denied, suspected or a relative's.",
    ].map((text) => createElement("p", {}, text)),
    createCaption("Rules drew these links from the text, and some are wrong. Check the evidence before you rely on one."),
  );
}

function showMatches() {
  const query = getElement("search").value;
  const matches = searchNodes(query);
  const rows = matches.slice(0, MAX_MATCHES).map((node) => createElement(
    "button",
    { title: `${node.kind}: ${node.name}`, onclick: () => { getElement("matches").replaceChildren(); selectNode(node); } },
    createSwatch("dot", KIND_COLOURS[node.kind]),
    createElement("span", { className: "name" }, node.caption),
    createElement("span", { className: "soft" }, node.patients.size || ""),
  ));
  getElement("matches").replaceChildren(...rows, ...(query.trim() ? [createCaption(`${matches.length.toLocaleString("en")} found`)] : []));
}

function addFilter(group, name, mark) {
  const onchange = ({ target }) => {
    if (target.checked) hiddenNames.delete(name); else hiddenNames.add(name);
    showView(createView, ["one", "many"].find((id) => getElement(id).ariaPressed === "true"));
  };
  getElement(group).append(createElement("label", {}, createElement("input", { type: "checkbox", checked: true, value: name, onchange }), mark, name));
}

const kindsInUse = new Set(nodes.map((node) => node.kind));
for (const [kind, tone] of Object.entries(KIND_COLOURS)) if (kindsInUse.has(kind)) addFilter("kinds", kind, createSwatch("dot", tone));
for (const [relation, tone] of Object.entries(RELATION_COLOURS)) addFilter("relations", relation, createSwatch("line", tone));
for (const [assertion, style] of Object.entries(ASSERTION_STYLES)) addFilter("assertions", assertion, createSwatch("line", ...style));
for (const patient of patients) getElement("patient").append(createElement("option", {}, patient.caption));
getElement("totals").textContent = [formatCount(patients.length, "patient"), formatCount(nodes.length, "node"), formatCount(edges.length, "edge")].join(" · ");

const createStepHandler = (step) => () => showPatient(getElement("patient").selectedIndex + step);
getElement("one").onclick = getElement("patient").onchange = createStepHandler(0);
getElement("previous").onclick = createStepHandler(-1);
getElement("next").onclick = createStepHandler(1);
getElement("many").onclick = () => showView(() => createCohortView(), "many");
getElement("fit").onclick = fitViewport;
getElement("search").oninput = showMatches;
getElement("search").onkeydown = ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) getElement("matches").querySelector("button")?.click();
};
cy.on("tap", "node", ({ target }) => selectNode(nodes[target.id()]));
cy.on("dbltap", "node", ({ target }) => expandNode(nodes[target.id()]));
cy.on("tap", "edge", ({ target }) => {
  highlightElements(target.union(target.connectedNodes()));
  showEvidence([createElement("h3", {}, target.scratch("evidence")[0].relation)], target.scratch("evidence"));
});
cy.on("tap", ({ target }) => { if (target === cy) highlightElements(); });
cy.on("mouseover mouseout", "node", ({ type, target }) => {
  const isHovered = type === "mouseover";
  getElement("canvas").title = isHovered ? nodes[target.id()].caption : "";
  if (cy.$(":selected").empty()) highlightElements(isHovered ? target.closedNeighborhood() : null);
});
showPatient(0);
