// Edge routes. They use only the gutters, the gaps between rows and the space above the columns,
// so no edge passes through a box. A route is a list of points; lengths are in pixels.
const TRUNK_OFFSET = 9;
const STUB_LENGTH = 12;
const CURVE_STEPS = 10;
const BUS_Y = -22;
const [LEFT, RIGHT] = [-1, 1];

// Give each of `links` a `route` between `columns`. `root` is the box above the columns, if any.
function routeLinks(links, columns, root) {
  const ports = new Map();
  const getPort = (box, side, { relation, assertion }) => {
    const key = `${box.node.id} ${side}`;
    if (!ports.has(key)) ports.set(key, { box, points: new Map() });
    const { points } = ports.get(key);
    const style = `${relation} ${assertion}`;
    if (!points.has(style)) points.set(style, { x: side === LEFT ? box.column.left : box.column.right });
    return points.get(style);
  };
  const endpoints = links.map(({ source, target, edge }) => {
    if (source === root) return [{ x: root.x, y: root.y + root.height / 2 }, getPort(target, LEFT, edge)];
    const direction = Math.sign(target.column.index - source.column.index);
    return [getPort(source, direction || RIGHT, edge), getPort(target, -direction || RIGHT, edge)];
  });
  // Edges of one style share a port, and the ports are spread over the side of the box.
  for (const { box, points } of ports.values()) {
    [...points.values()].forEach((point, index) => { point.y = box.y + box.height * ((index + 1) / (points.size + 1) - 0.5); });
  }
  links.forEach((link, index) => {
    const { source, target } = link;
    const [start, end] = endpoints[index];
    let waypoints;
    if (source === root) waypoints = routeAlongBus(start, end);
    else if (source.column === target.column) waypoints = [start, end].map(({ x, y }) => ({ x: x + TRUNK_OFFSET, y }));
    else waypoints = routeAcrossColumns(start, end, columns, source.column.index, target.column.index);
    link.route = [start, ...waypoints, end];
  });
}

// From the root along the top, then down the gutter on the left of the target.
function routeAlongBus(start, end) {
  const x = end.x - TRUNK_OFFSET;
  return [{ x: start.x, y: BUS_Y }, { x, y: BUS_Y }, { x, y: end.y }];
}

// A curve in each gutter, and a horizontal line through a gap of each column between the two ends.
function routeAcrossColumns(start, end, columns, startIndex, endIndex) {
  const direction = Math.sign(endIndex - startIndex);
  const waypoints = [];
  let from = start;
  for (let index = startIndex + direction; index !== endIndex; index += direction) {
    const { left, right, boxes } = columns[index];
    const [entryX, exitX] = direction === RIGHT ? [left, right] : [right, left];
    const straightY = from.y + (end.y - from.y) / (Math.abs(endIndex - index) + 1);
    const obstacle = boxes.find((box) => Math.abs(box.y - straightY) < (box.height + ROW_GAP) / 2);
    const y = obstacle ? obstacle.y + (Math.sign(straightY - obstacle.y) || 1) * (obstacle.height + ROW_GAP) / 2 : straightY;
    waypoints.push(...sampleCurve(from, { x: entryX, y }, direction));
    from = { x: exitX, y };
  }
  return [...waypoints, ...sampleCurve(from, end, direction)];
}

// Points of an S-shaped curve across one gutter. It leaves room for an arrowhead at each end.
function sampleCurve(from, to, direction) {
  const [startX, endX] = [from.x + direction * STUB_LENGTH / 2, to.x - direction * STUB_LENGTH];
  return Array.from({ length: CURVE_STEPS + 1 }, (_, step) => {
    const fraction = step / CURVE_STEPS;
    return { x: startX + (endX - startX) * fraction, y: from.y + (to.y - from.y) * fraction ** 2 * (3 - 2 * fraction) };
  });
}

// Cytoscape's form of `route`: the ends relative to the nodes' centres, and each other point as a
// fraction of the line between the ends and a distance from that line.
function convertRoute({ source, target, route }) {
  const [start, end] = [route[0], route.at(-1)];
  const [dx, dy] = [end.x - start.x, end.y - start.y];
  const length = Math.hypot(dx, dy);
  const offsets = route.slice(1, -1).map(({ x, y }) => [x - start.x, y - start.y]);
  const formatEndpoint = (point, box) => `${(point.x - box.x).toFixed(2)}px ${(point.y - box.y).toFixed(2)}px`;
  return {
    start: formatEndpoint(start, source),
    end: formatEndpoint(end, target),
    weights: offsets.map(([x, y]) => (x * dx + y * dy) / length ** 2),
    distances: offsets.map(([x, y]) => (y * dx - x * dy) / length),
  };
}
