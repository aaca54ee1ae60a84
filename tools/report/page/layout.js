// Places for the parts of a network, in a square from 0 to 1. Each layout gives a Map from a name to [x, y].

// By hops from the nearest node or NIC, and in the order of their names.
function layersOf(links) {
  const neighbours = groupBy(links.flatMap(({a, b}) => [[a, b], [b, a]]), ([part]) => part);
  const parts = [...neighbours.keys()].sort(inNaturalOrder);
  const depths = new Map(parts.filter((part) => /^node\d/.test(part)).map((part) => [part, 0]));
  for (const [part, depth] of depths) for (const [, next] of neighbours.get(part)) if (!depths.has(next)) depths.set(next, depth + 1);
  const layers = [...groupBy(parts, (part) => depths.get(part) ?? 1)].sort(([a], [b]) => a - b).map(([, layer]) => layer);
  return {layers, neighbours, isTree: links.every(({a, b}) => depths.get(a) !== depths.get(b))};
}

// Puts the nodes in the order of their switches, so that their links do not cross.
function underTheirSwitches(nodes, switches, neighbours) {
  const places = new Map(switches.map((part, place) => [part, place]));
  return nodes.map((node) => [places.get(neighbours.get(node)[0][1]) ?? 0, node]).sort(([a], [b]) => a - b).map(([, node]) => node);
}

function onCircle(parts, radius) {
  return parts.map((part, place) => {
    const angle = 2 * Math.PI * (place + 0.5) / parts.length;
    return [part, [0.5 + radius * Math.sin(angle), 0.5 - radius * Math.cos(angle)]];
  });
}

// The first two dimensions make a plane, and the planes of the others lie side by side.
function gridLayout(parts, [across, down = 1]) {
  const number = (part) => Number(/\d+/.exec(part)[0]);
  const planes = Math.floor(largest(parts.map(number)) / (across * down)) + 1, inRow = Math.ceil(Math.sqrt(planes));
  return new Map(parts.map((part) => {
    const index = number(part), plane = Math.floor(index / (across * down));
    return [part, [(index % across + 1 + (plane % inRow) * (across + 1)) / (inRow * (across + 1)),
                   (Math.floor(index / across) % down + 1 + Math.floor(plane / inRow) * (down + 1)) / (Math.ceil(planes / inRow) * (down + 1))]];
  }));
}

// Gives the places, and the shape: "grid", "layers" with the nodes at the bottom, or "circle" with the nodes outside.
function networkLayout(links, dimensions) {
  const {layers, neighbours, isTree} = layersOf(links);
  if (dimensions.length && layers.length === 1 && layers[0].every((part) => /^node\d+$/.test(part)))
    return {shape: "grid", places: gridLayout(layers[0], dimensions)};
  if (layers.length === 1) return {shape: "circle", places: new Map(onCircle(layers[0], 0.48))};
  const switches = layers.slice(1).flat().sort(inNaturalOrder);
  layers[0] = underTheirSwitches(layers[0], switches, neighbours);
  if (!isTree) return {shape: "circle", places: new Map([...onCircle(layers[0], 0.49), ...onCircle(switches, 0.36)])};
  return {shape: "layers", places: new Map(layers.flatMap((layer, depth) => (
    layer.map((part, place) => [part, [(place + 0.5) / layer.length, 0.96 - 0.92 * depth / (layers.length - 1)]]))))};
}

// Devices lie on a circle, with the rest of the node on a wider one near the devices that they serve.
function nodeLayout(links) {
  const {layers, neighbours} = layersOf(links);
  const parts = layers.flat(), isDevice = (part) => /^device\d/.test(part);
  const devices = parts.filter(isDevice), serves = (part) => neighbours.get(part).filter(([, next]) => isDevice(next));
  const hubs = parts.filter((part) => !isDevice(part) && distinct(serves(part).map(([, next]) => next)).length === devices.length && devices.length > 2);
  const rest = parts.filter((part) => !isDevice(part) && !hubs.includes(part));
  const places = new Map([...onCircle(devices, rest.length ? 0.24 : 0.46), ...onCircle(hubs, hubs.length > 1 ? 0.08 : 0)]);
  for (const radius of [0.37, 0.49]) {
    const left = rest.filter((part) => !places.has(part));
    const ring = radius < 0.4 ? left.filter((part) => serves(part).length) : left;
    const order = [...places.keys()];
    const first = (part) => smallest([order.length, ...neighbours.get(part).map(([, next]) => order.indexOf(next)).filter((place) => place >= 0)]);
    for (const [part, place] of onCircle(ring.sort((a, b) => first(a) - first(b)), radius)) places.set(part, place);
  }
  return {shape: "circle", places};
}
