// Lays a directed graph out in layers, after Sugiyama. It knows nothing of
// steps or of pixels along the flow: a point has a layer, and a place across it.

const sweeps = 8;

// layOut takes edges as {from, to}, between nodes numbered below count. Nodes
// are `breadth` across, and `gap` apart. It returns a point for each node, and
// for each edge its points by rising layer; a `reversed` edge runs against them.
export function layOut(count, edges, breadth, gap) {
  const nodes = Array.from({ length: count }, () => point(0, breadth));
  const routes = withoutCycles(count, edges);
  assignLayers(nodes, routes);

  const layers = [];
  const add = (p) => ((layers[p.layer] ??= []).push(p), p);
  nodes.forEach(add);
  for (const route of routes) {
    const [first, last] = [nodes[route.from], nodes[route.to]];
    route.points = [first];
    // A long edge gets a lane in each layer that it crosses, so it runs through no node.
    for (let layer = first.layer + 1; layer <= last.layer; layer++) {
      const [previous, next] = [route.points.at(-1), layer === last.layer ? last : add(point(layer, 0))];
      previous.after.push(next);
      next.before.push(previous);
      route.points.push(next);
    }
  }

  order(layers);
  place(layers, gap);
  const points = layers.flat();
  const start = Math.min(...points.map((p) => p.across - p.breadth / 2));
  points.forEach((p) => (p.across -= start));
  return { nodes, routes, layers: layers.length, breadth: Math.max(...points.map((p) => p.across + p.breadth / 2)) };
}

const point = (layer, breadth) => ({ layer, breadth, across: 0, before: [], after: [] });

// withoutCycles reverses each edge that would close a cycle with those before it.
function withoutCycles(count, edges) {
  const next = Array.from({ length: count }, () => []);
  const reaches = (start, goal) => {
    const seen = new Set([start]);
    for (const node of seen) next[node].forEach((n) => seen.add(n));
    return seen.has(goal);
  };
  return edges.filter(({ from, to }) => from !== to).map((edge) => {
    const route = reaches(edge.to, edge.from) ? { ...edge, from: edge.to, to: edge.from, reversed: true } : { ...edge };
    next[route.from].push(route.to);
    return route;
  });
}

// assignLayers puts each node below all that feed it, and then as near as it can to what it feeds.
function assignLayers(nodes, routes) {
  for (let moved = true; moved; ) {
    moved = false;
    for (const { from, to } of routes) {
      if (nodes[to].layer <= nodes[from].layer) [nodes[to].layer, moved] = [nodes[from].layer + 1, true];
    }
  }
  for (const i of [...nodes.keys()].sort((a, b) => nodes[b].layer - nodes[a].layer)) {
    const fed = routes.filter(({ from }) => from === i).map(({ to }) => nodes[to].layer);
    if (fed.length > 0) nodes[i].layer = Math.min(...fed) - 1;
  }
}

// pull is where a point's neighbours would have it.
function pull(p, neighbours) {
  return neighbours.length > 0 ? neighbours.reduce((total, n) => total + n.across, 0) / neighbours.length : p.across;
}

// order sorts each layer by its neighbours, which undoes most crossings.
function order(layers) {
  const number = (layer) => layer.forEach((p, i) => (p.across = i - (layer.length - 1) / 2));
  const sortBy = (side) => (layer) => {
    layer.sort((a, b) => pull(a, a[side]) - pull(b, b[side]));
    number(layer);
  };
  layers.forEach(number);
  for (let i = 0; i < sweeps; i++) {
    layers.forEach(sortBy("before"));
    layers.toReversed().forEach(sortBy("after"));
  }
}

// place moves points towards their neighbours, keeping their order.
function place(layers, gap) {
  const align = (neighbours) => (layer) => spread(layer, layer.map((p) => pull(p, neighbours(p))), gap);
  layers.forEach(align(() => []));
  const widest = layers.reduce((best, layer, i) => (layer.length > layers[best].length ? i : best), 0);
  // Working outwards from the widest layer keeps chains straight.
  layers.slice(0, widest).reverse().forEach(align((p) => p.after));
  layers.slice(widest + 1).forEach(align((p) => p.before));
}

// spread puts a layer's points as near to their wishes as it can without an
// overlap. Points that would touch form a block, centred on their mean wish.
function spread(layer, wishes, gap) {
  const offsets = [0];
  layer.slice(1).forEach((p, i) => offsets.push(offsets[i] + (layer[i].breadth + p.breadth) / 2 + gap));
  const blocks = [];
  layer.forEach((_, i) => {
    const block = { size: 1, total: wishes[i] - offsets[i] };
    while (blocks.length > 0 && blocks.at(-1).total / blocks.at(-1).size > block.total / block.size) {
      const merged = blocks.pop();
      block.size += merged.size;
      block.total += merged.total;
    }
    blocks.push(block);
  });
  blocks.flatMap(({ size, total }) => Array(size).fill(total / size)).forEach((base, i) => (layer[i].across = base + offsets[i]));
}
