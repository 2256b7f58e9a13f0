// t-SNE maps and loss curves.

function showLegend(section, names, colourOf) {
  const items = names.map((name) => {
    const swatch = element("i", { className: "swatch", style: `background: ${colourOf(name)}` });
    return element("li", {}, swatch, name);
  });
  find(`${section} .legend`).replaceChildren(...items);
}

const line = (name, x, y, style) => ({
  x, y, mode: x.length > 1 ? "lines" : "markers", line: { width: 2, ...style },
  text: x.map(() => asText(name)), hovertemplate: "%{text}: %{y:.3f} at %{x}<extra></extra>",
});

// Each word that has room beside the earlier, more frequent ones.
function spacedNames(words, points) {
  const span = (axis) => Math.max(...points.map((p) => p[axis])) - Math.min(...points.map((p) => p[axis]));
  const [across, down, named] = [span(0) / 9, span(1) / 20, []];
  return points.map(([x, y], at) => {
    if (named.some(([u, v]) => Math.abs(x - u) <= across && Math.abs(y - v) <= down)) return "";
    named.push([x, y]);
    return asText(words[at]);
  });
}

function drawMaps(charts) {
  const { words, categories, roles, layouts } = data.maps;
  const groups = data.maps[find("#colouring").value] ?? roles ?? words.map(() => "word");
  const names = [...new Set(groups)].sort();
  const colourOf = (name) => colour(names.indexOf(name));
  const details = (at) => asText([categories?.[at], roles?.[at]].filter(Boolean).join(" · "));
  showLegend("#maps", names, colourOf);
  layouts.forEach(({ points }, which) => {
    const trace = {
      x: points.map(([x]) => x),
      y: points.map(([, y]) => y),
      mode: "markers+text",
      text: categories ? [] : spacedNames(words, points),
      textposition: "top center",
      marker: {
        size: 7, opacity: 0.85, color: groups.map(colourOf),
        symbol: roles?.map((role) => (role === "attribute" ? "diamond" : "circle")),
      },
      hovertext: words.map((word, at) => `<b>${asText(word)}</b><br>${details(at)}`),
      hoverinfo: "text",
    };
    draw(charts[which], [trace], { xaxis: { visible: false }, yaxis: { visible: false } });
  });
}

function setUpMaps() {
  const charts = addCharts("#maps", data.maps.layouts.map(({ name }) => name));
  drawMaps(charts);
  find("#colouring").addEventListener("change", () => drawMaps(charts));
  for (const chart of charts) {
    chart.on("plotly_click", ({ points }) => {
      search(data.maps.words[points[0].pointIndex]);
      find("#neighbours").scrollIntoView({ behavior: "smooth", block: "nearest" });
    });
  }
}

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

if (data.maps) setUpMaps();
if (data.losses.length) drawLosses();
