// The graph data, and the subgraph of each view. Only the current view is drawn.
const MAX_ENTITIES = 120;
const MAX_PATIENTS = 12;
const MAX_SHARED_NODES = { Disease: 12, Symptom: 12, Drug: 7, Operation: 5, Examination: 6, Test: 4, Other: 6 };
const MAX_CLINICAL_EDGES = 30;
const MAX_NEIGHBOURS = 25;
// A pseudonym, or a record id made of a file's hash and a counter.
const HASHED_NAME = /^([0-9a-f]{16}|[0-9a-f]{6}-\d+)$/;

const packed = JSON.parse(document.getElementById("data").textContent);
const nodes = packed.nodes.map(([kind, name], id) => (
  { id, kind, name, title: name, caption: name, key: normalizeName(name), edges: [], patients: new Set() }
));
const edges = packed.edges.map((row) => {
  const [source, target, patient] = row.slice(0, 3).map((id) => nodes[id]);
  const [relation, assertion, record, rule, sentence] = row.slice(3, 8).map((id) => packed.strings[id]);
  const [position, start, end, ...mentionOffsets] = row.slice(8);
  return { source, target, patient, relation, assertion, record, rule, sentence, position, start, end, mentionOffsets };
});
for (const edge of edges) {
  edge.source.edges.push(edge);
  edge.target.edges.push(edge);
  if (isPatientEdge(edge) && isPresent(edge)) edge.target.patients.add(edge.source);
}
const patients = nodes.filter((node) => node.kind === "Patient");
const edgesByPatient = Map.groupBy(edges, (edge) => edge.patient);
patients.forEach(addPatientCaption);
// Kinds, relations and assertions that the filters have disabled.
const hiddenNames = new Set();

function normalizeName(text) { return text.normalize("NFKC").toLowerCase().replace(/\s/g, ""); }
function isPatientEdge(edge) { return edge.relation === "Medical_Entity"; }
function isClinical(edge) { return Boolean(edge.patient) && !isPatientEdge(edge); }
function isPresent(edge) { return !edge.assertion || edge.assertion === "present"; }
function getOtherEnd(edge, node) { return edge.source === node ? edge.target : edge.source; }
function isVisible(edge) {
  return ![edge.source.kind, edge.target.kind, edge.relation, isPatientEdge(edge) && edge.assertion]
    .some((name) => hiddenNames.has(name));
}

// A number replaces a hashed name. The diagnosis is the present disease with the most edges.
function addPatientCaption(patient, index) {
  const endpoints = (edgesByPatient.get(patient) ?? []).filter(isPresent).flatMap((edge) => [edge.source, edge.target]);
  patient.diagnosis = rankByFrequency(endpoints.filter((node) => node.kind === "Disease"))[0]?.name;
  if (HASHED_NAME.test(patient.name)) patient.title = `Patient ${index + 1}`;
  patient.caption = patient.diagnosis ? `${patient.title} · ${truncateName(patient.diagnosis)}` : patient.title;
  patient.titleKey = normalizeName(patient.title);
}

// The distinct items, most frequent first.
function rankByFrequency(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

// The edges among `members` that `cohort`'s records give, with the members' categories.
function findInducedEdges(members, cohort) {
  const inside = new Set(members);
  const outgoing = members.flatMap((node) => node.edges.filter((edge) => edge.source === node));
  return outgoing.filter((edge) => isVisible(edge)
    && (!edge.patient || (inside.has(edge.target) && cohort.has(edge.patient))));
}

function createPatientView(patient) {
  const linked = [...new Set(patient.edges.map((edge) => edge.target))];
  const all = linked.filter((node) => !hiddenNames.has(node.kind));
  const shown = [patient, ...all.slice(0, MAX_ENTITIES)];
  const truncationNote = all.length > MAX_ENTITIES ? `: the first ${MAX_ENTITIES} of ${all.length} entities; expand for more` : "";
  return { anchors: [patient], edges: findInducedEdges(shown, new Set([patient])), status: `${patient.caption}${truncationNote}` };
}

// The most frequent entities of the patients who have `focus`, or else of all patients.
function createCohortView(focus) {
  const cohort = focus ? [...focus.patients] : patients;
  const links = cohort.flatMap((patient) => patient.edges).filter(isPresent);
  const common = rankByFrequency(links.map((edge) => edge.target));
  const shared = new Set(focus ? [focus] : []);
  for (const [kind, limit] of Object.entries(MAX_SHARED_NODES)) {
    if (!hiddenNames.has(kind)) for (const node of common.filter((each) => each.kind === kind).slice(0, limit)) shared.add(node);
  }
  const samplePatients = rankByFrequency(links.filter((edge) => shared.has(edge.target)).map((edge) => edge.source)).slice(0, MAX_PATIENTS);
  const inside = new Set(cohort);
  const drawn = findInducedEdges([...samplePatients, ...shared], inside).filter((edge) => edge.patient && isPresent(edge));
  const getPairKey = (edge) => `${edge.source.id} ${edge.target.id}`;
  const frequentPairs = new Set(rankByFrequency(drawn.filter(isClinical).map(getPairKey)).slice(0, MAX_CLINICAL_EDGES));
  const cohortLabel = `${formatCount(cohort.length, "patient")}${focus ? ` with ${truncateName(focus.name)}` : ""}`;
  return {
    anchors: [...shared],
    edges: drawn.filter((edge) => isPatientEdge(edge) || frequentPairs.has(getPairKey(edge))),
    patientCounts: new Map([...shared].map((node) => [node, [...node.patients].filter((patient) => inside.has(patient)).length])),
    status: `${cohortLabel}: what they most often have (with how many), and ${samplePatients.length} of them`,
  };
}

// Up to `MAX_NEIGHBOURS` neighbours that are not in `drawn`: clinical ones first.
function findNeighbours(node, drawn) {
  const visibleEdges = node.edges.filter(isVisible);
  const order = [visibleEdges.filter(isClinical), visibleEdges.filter((edge) => !edge.patient), visibleEdges.filter(isPresent), visibleEdges];
  const all = new Set(order.flatMap((part) => rankByFrequency(part.map((edge) => getOtherEnd(edge, node)))));
  const undrawn = [...all].filter((other) => !drawn.has(other));
  const omitted = new Set(undrawn.slice(MAX_NEIGHBOURS));
  return { edges: visibleEdges.filter((edge) => !omitted.has(getOtherEnd(edge, node))), added: undrawn.length - omitted.size, omitted: omitted.size };
}

// Breadth-first search. A path never passes through a category, or an entity that is not present.
function findShortestPath(from, to) {
  const parentEdges = new Map([[from, null]]);
  const isTraversable = (edge) => isVisible(edge) && (isPresent(edge) || [from, to].includes(edge.target));
  for (const node of parentEdges.keys()) {
    if (parentEdges.has(to)) break;
    if (node.kind === "Category" && node !== from) continue;
    const visibleEdges = node.edges.filter(isTraversable);
    for (const edge of [...visibleEdges.filter(isClinical), ...visibleEdges]) {
      if (!parentEdges.has(getOtherEnd(edge, node))) parentEdges.set(getOtherEnd(edge, node), edge);
    }
  }
  const path = [];
  for (let node = to; parentEdges.get(node); node = getOtherEnd(parentEdges.get(node), node)) path.unshift(parentEdges.get(node));
  return path;
}

function searchNodes(query) {
  const key = normalizeName(query);
  const order = (node) => (node.key === key || node.titleKey === key ? 0 : node.kind === "Finding" ? 2 : 1);
  const matches = key ? nodes.filter((node) => node.key.includes(key) || node.titleKey?.includes(key)) : [];
  return matches.sort((a, b) => order(a) - order(b) || b.patients.size - a.patients.size);
}

function formatCount(number, noun) { return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`; }
function truncateName(name, maxLength = 14) {
  // A report's date or number would fill the whole label.
  const characters = [...name.replace(/(?<=.)[(（][^)）]*\d{4}[^)）]*[)）][，：]*/, " ")];
  return characters.length > maxLength ? `${characters.slice(0, maxLength - 1).join("")}…` : name;
}
