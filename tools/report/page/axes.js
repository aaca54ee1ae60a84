// Vega scales and axes in human units.

function axis(orient, scale, unit, more = {}) {
  return {
    orient,
    scale,
    grid: true,
    labelOverlap: true,
    labelSeparation: 10,
    labelFlush: orient === "bottom",
    tickCount: 6,
    encode: {labels: {update: {text: {signal: `inUnits('${unit}', datum.value)`}}}},
    ...more,
  };
}

const namesAxis = (scale, limit) => ({
  orient: "left",
  scale,
  ticks: false,
  domain: false,
  labelPadding: 8,
  labelLimit: limit,
  labelColor: ink,
  labelFontSize: 12,
});

// Powers of ten, with 2 and 5 between them where there are few.
function decadeTicks(low, high) {
  const steps = high / low > 300 ? [1] : high / low > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power)
    ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

function binaryTicks(low, high) {
  const [first, last] = [Math.ceil(Math.log2(low)), Math.floor(Math.log2(high))];
  const step = [1, 2, 5, 10].find((size) => (last - first) / size <= 6) ?? 10;
  return Array.from({length: last - first + 1}, (_, index) => first + index)
    .filter((power) => power % step === 0)
    .map((power) => 2 ** power);
}

// A scale called `name` over `values`, and its axis. It is logarithmic if asked, unless a value is 0.
function ruler(name, range, values, {unit, title, log = true, ticks}) {
  const orient = name.startsWith("x") ? "bottom" : "left";
  if (!log || !values.length || smallest(values) <= 0) {
    const domain = [Math.min(0, smallest(values)), Math.max(0, largest(values))];
    const whole = unit === "count" && values.every(Number.isInteger) && {tickMinStep: 1};
    return {
      scale: {name, range, domain: domain[0] === domain[1] ? [0, 1] : domain, nice: true},
      axis: axis(orient, name, unit, {title, ...whole}),
    };
  }
  const [low, high] = [smallest(values), largest(values)];
  const margin = Math.max((high / low) ** 0.03, high / low < 1.5 ? 1.3 : 1);
  const domain = [low / margin, high * margin];
  ticks ??= unit === "bytes" ? binaryTicks(...domain) : decadeTicks(...domain);
  return {
    scale: {name, type: "log", range, domain},
    axis: axis(orient, name, unit, {title, values: ticks, tickCount: ticks.length + 1}),
  };
}

// Charts side by side in one figure. Each of `parts` gives a group's scales, axes and marks for a width.
function sideBySide(width, height, parts) {
  const [margin, gap] = [84, 16];
  const each = width / parts.length - margin - gap;
  return {
    height,
    autosize: "pad",
    width: width - margin - gap,
    marks: parts.map((part, index) => ({
      type: "group",
      ...part(each),
      encode: {update: {x: {value: index * (each + margin + gap)}, width: {value: each}, height: {value: height}}},
      signals: [{name: "width", value: each}],
    })),
  };
}

// Markers for data with `series`, in the manner of the legend.
function markers(data, x, y, size = 42) {
  return {
    type: "symbol",
    from: {data},
    encode: {
      update: {
        x: {scale: "x", field: x},
        y: {scale: "y", field: y},
        size: {value: size},
        strokeWidth: {value: 1.6},
        stroke: {scale: "colour", field: "series"},
        fill: {scale: "fill", field: "series"},
        shape: {scale: "shape", field: "series"},
      },
      hover: {size: {value: 130}},
    },
  };
}
