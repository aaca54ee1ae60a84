// A grid of cells along a dimension. Each is {line, column, text, tooltip}, with a `series` or else a `change`.

const mostGridLines = 48;

function gridChart({title, caption, series, cells, along}) {
  const columns = distinct(cells.map(({column}) => column)).sort(ascending);
  const lines = distinct(cells.map(({line}) => line));
  const reach = Math.max(0.1, largest(cells.map(({change = 0}) => Math.abs(Math.log2(1 + change)))));
  for (const cell of cells) cell.shade = Math.log2(1 + cell.change) / reach;
  return chart({
    title,
    caption,
    series,
    build(width, shown) {
      const names = Math.min(width * 0.4, largest(lines.map((line) => line.length)) * characterWidth);
      const each = Math.min((width - names - 40) / columns.length, 220);
      const values = cells.filter((cell) => shown(cell.series));
      const [x, y] = [
        {scale: "x", field: "column"},
        {scale: "y", field: "line"},
      ];
      return {
        height: lines.length * (lines.length > 12 ? 22 : 32),
        data: [
          {name: "cells", values},
          {name: "texts", values: each > 42 ? values.map((cell) => ({...cell})) : []},
        ],
        scales: [
          {
            name: "x",
            type: "band",
            domain: columns,
            range: [0, {signal: `min(width, ${each * columns.length})`}],
            paddingInner: each > 8 ? 2 / each : 0,
          },
          {name: "y", type: "band", domain: lines, range: "height", paddingInner: 0.08},
          {name: "shade", domain: [-1, 0, 1], range: ["#2f62b5", "#f3f4f6", "#c9372c"], interpolate: "lab"},
        ],
        axes: [
          namesAxis("y", width * 0.4),
          ...(along
            ? [
                axis("bottom", "x", along.unit, {
                  title: along.title,
                  grid: false,
                  domain: false,
                  labelFlush: false,
                  values: columns.filter((_, index) => index % Math.ceil(64 / each) === 0),
                }),
              ]
            : []),
        ],
        marks: [
          {
            type: "rect",
            from: {data: "cells"},
            encode: {
              update: {
                x,
                y,
                width: {scale: "x", band: 1},
                height: {scale: "y", band: 1},
                stroke: {value: null},
                fill: series ? {scale: "colour", field: "series"} : {scale: "shade", field: "shade"},
              },
              hover: {stroke: {value: ink}},
            },
          },
          {
            type: "text",
            from: {data: "texts"},
            interactive: false,
            encode: {
              update: {
                x: {...x, band: 0.5},
                y: {...y, band: 0.5},
                align: {value: "center"},
                baseline: {value: "middle"},
                text: {field: "text"},
                fill: {
                  signal: series
                    ? "luminance(scale('colour', datum.series)) > 0.35 ? 'black' : 'white'"
                    : "abs(datum.shade) > 0.6 ? 'white' : 'black'",
                },
              },
            },
          },
        ],
      };
    },
  });
}
