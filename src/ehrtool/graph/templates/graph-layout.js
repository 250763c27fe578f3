// A layered layout: columns of boxes in clinical order, with gutters between them for the edges.
// A box is { node, width, height }, and gets a `column` and a centre `x`, `y`. Lengths are in pixels.
const MIN_GUTTER_WIDTH = 52;
const MAX_GUTTER_WIDTH = 110;
const ROW_GAP = 8;
const MAX_EXTRA_ROW_GAP = 24;
const GROUP_GAP = 14;
const MIN_COLUMN_WIDTH = 56;
const ORDERING_PASSES = 3;
// A further column must increase the zoom by this factor.
const COLUMN_PENALTY = 1.07;
// Each clinical relation joins two adjacent layers. A cohort has many treatments and symptoms, and few findings.
const PATIENT_LAYERS = [["Examination", "Test"], ["Finding"], ["Disease"], ["Operation", "Drug", "Symptom"], ["Anatomy", "Other", "Category"]];
const COHORT_LAYERS = [["Patient"], ["Operation", "Drug"], ["Disease"], ["Symptom", "Finding"], ["Examination", "Test"], ["Anatomy", "Other", "Category"]];
const DISEASE_LAYER_INDEX = 2;

function computeSum(numbers) { return numbers.reduce((sum, number) => sum + number, 0); }

// Position `boxes`, which `links` join, for the largest zoom in `viewport`. Return the columns.
// With `isCohort`, the view is not that of one patient.
function arrangeColumns(boxes, links, viewport, isCohort) {
  for (const box of boxes) box.neighbours = [];
  for (const { source, target, edge } of links) {
    if (isClinical(edge)) source.neighbours.push(target);
    if (!isPatientEdge(edge)) target.neighbours.push(source);
  }
  const groups = Map.groupBy(boxes, getGroupKind);
  const layers = (isCohort ? COHORT_LAYERS : PATIENT_LAYERS).map((kinds) => kinds.map((kind) => groups.get(kind) ?? []));
  const computeZoom = (columns) => Math.min(1, viewport.width / computeWidth(columns, MIN_GUTTER_WIDTH), viewport.height / computeHeight(columns));
  const candidates = Array.from({ length: 40 }, (_, step) => Math.max(viewport.height, 300) * 1.07 ** step);
  const scores = candidates.map((height) => packColumns(layers, height)).map((columns) => computeZoom(columns) / COLUMN_PENALTY ** columns.length);
  const maxHeight = candidates[scores.indexOf(Math.max(...scores))];

  // Barycentre ordering reduces crossings.
  let columns = packColumns(layers, maxHeight);
  for (let pass = 0; pass < ORDERING_PASSES; pass++) {
    for (const group of layers.flat()) {
      group.sort((a, b) => getRank(a) - getRank(b) || computeBarycentre(a) - computeBarycentre(b));
      columns = packColumns(layers, maxHeight);
    }
  }
  const height = computeHeight(columns);
  const spareWidth = viewport.width / computeZoom(columns) - computeWidth(columns, 0);
  const gutterWidth = Math.max(MIN_GUTTER_WIDTH, Math.min(spareWidth / (columns.length - 1), MAX_GUTTER_WIDTH));
  let left = 0;
  columns.forEach((column, index) => {
    Object.assign(column, { index, left, right: left + column.width });
    for (const box of column.boxes) Object.assign(box, { x: left + column.width / 2, width: column.width });
    if (isCohort) spreadRows(column, height); else alignFindings(column, height);
    left = column.right + gutterWidth;
  });
  return columns;
}

function computeWidth(columns, gutterWidth) { return computeSum(columns.map((column) => column.width)) + gutterWidth * Math.max(columns.length - 1, 0); }
function computeHeight(columns) { return Math.max(0, ...columns.map((column) => column.height)); }

// The order in a group: the category, boxes with clinical edges, other present ones, and the rest.
function getRank(box) {
  return [box.node.kind === "Category", box.neighbours.length > 0, !box.isUnconfirmed, true].indexOf(true);
}

// A category heads the group of its entities.
function getGroupKind(box) {
  return (box.node.kind === "Category" && rankByFrequency(box.neighbours.map((other) => other.node.kind))[0]) || box.node.kind;
}

function computeBarycentre(box) { return computeSum(box.neighbours.map((other) => other.y)) / (box.neighbours.length || 1); }

// Stack the groups of each layer, and continue in another column at `maxHeight`.
function packColumns(layers, maxHeight) {
  return layers.flatMap((groups, layerIndex) => {
    const parts = [];
    for (const group of groups) {
      for (const box of group) {
        let column = parts.at(-1);
        let gap = ROW_GAP + (box === group[0] ? GROUP_GAP : 0);
        if (!column || column.height + gap + box.height > maxHeight) {
          parts.push(column = { boxes: [], width: MIN_COLUMN_WIDTH, height: 0 });
          gap = 0;
        }
        Object.assign(box, { column, y: column.height + gap + box.height / 2 });
        column.boxes.push(box);
        column.height += gap + box.height;
        column.width = Math.max(column.width, box.width);
      }
    }
    // The first column has the boxes with clinical edges, so it is the nearest to the diseases.
    return layerIndex < DISEASE_LAYER_INDEX ? parts.reverse() : parts;
  });
}

// Centre `column` in `height`, with up to `MAX_EXTRA_ROW_GAP` more between its rows.
function spreadRows(column, height) {
  const gapCount = column.boxes.length - 1;
  const extraGap = Math.min((height - column.height) / (gapCount || 1), MAX_EXTRA_ROW_GAP);
  const top = (height - column.height - extraGap * gapCount) / 2;
  column.boxes.forEach((box, index) => { box.y += top + extraGap * index; });
}

// Move findings down towards their neighbours, while `column` stays within `height`.
function alignFindings(column, height) {
  let shift = 0;
  for (const box of column.boxes) {
    if (box.node.kind === "Finding" && box.neighbours.length) {
      shift = Math.min(Math.max(shift, computeBarycentre(box) - box.y), height - column.height);
    }
    box.y += shift;
  }
}
