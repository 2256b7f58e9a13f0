// Line charts, and the loss curves.

const line = (name, x, y, style) => ({
  x, y, mode: x.length > 1 ? "lines" : "markers", line: { width: 2, ...style },
  text: x.map(() => asText(name)), hovertemplate: "%{text}: %{y:.3f} at %{x}<extra></extra>",
});

function drawLosses() {
  const terms = { error: "error on non-zero pairs", hinge: "hinge on zero pairs" };
  const panels = data.losses.flatMap((model) => Object.keys(terms).map((term) => [model, term]));
  const types = [...new Set(data.losses.flatMap((model) => Object.keys(model.types)))];
  const colourOf = (type) => colour(types.indexOf(type));
  showLegend("#losses", types, colourOf);
  const titles = panels.map(([model, term]) => `${model.name}: ${terms[term]}`);
  addCharts("#losses", titles).forEach((chart, at) => {
    const [model, term] = panels[at];
    const traces = Object.entries(model.types).map(([type, losses]) =>
      line(type, model.steps, losses[term], { color: colourOf(type) }),
    );
    const scale = term === "error" ? { type: "log", dtick: "D2", minorloglabels: "complete" } : { rangemode: "tozero" };
    draw(chart, traces, { xaxis: axis("step"), yaxis: axis("loss", scale) });
  });
}

if (data.losses.length) drawLosses();
