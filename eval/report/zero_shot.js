// Zero-shot accuracy as bars, on one scale for all heads.

function drawZeroShot() {
  const tops = data.zero_shot.flatMap(({ bars, chance }) => [
    ...chance,
    ...bars.flatMap(({ values, deviations }) => values.map((value, at) => value + deviations[at])),
  ]);
  const { color } = getComputedStyle(find("p"));
  showLegend("#zero-shot", data.vectors.map(({ name }) => name), vectorsColour);
  addCharts("#zero-shot", data.zero_shot.map(({ title }) => title)).forEach((chart, which) => {
    const { splits, chance, bars } = data.zero_shot[which];
    const traces = bars.map(({ name, values, deviations }) => ({
      type: "bar", x: splits, y: values, marker: { color: vectorsColour(name) },
      error_y: { array: deviations, thickness: 1, width: 0, color },
      hovertext: asText(name), hovertemplate: "%{hovertext}: %{y:.3f}<extra></extra>",
    }));
    const shapes = chance.map((level, at) => ({
      type: "line", x0: at - 0.45, x1: at + 0.45, y0: level, y1: level,
      line: { color, width: 1.5, dash: "dot" },
    }));
    const yaxis = axis("accuracy", { range: [0, 1.05 * Math.max(...tops)] });
    draw(chart, traces, { shapes, xaxis: axis("", { type: "category" }), yaxis });
  });
}

if (data.zero_shot.length) drawZeroShot();
