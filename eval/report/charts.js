// V-measure curves, t-SNE maps and loss curves.

// Plotly reads some HTML in its labels.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function addCharts(section, titles) {
  // All cards first: a chart takes its size from its card, which depends on their number.
  const charts = titles.map(() => element("div", { className: "chart" }));
  find(`${section} .grid`).append(...charts.map((chart, at) => card(titles[at], chart)));
  return charts;
}

function draw(chart, traces, layout) {
  const { color, fontFamily } = getComputedStyle(find("p"));
  const shared = {
    font: { color, family: fontFamily, size: 11 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 4, r: 4, t: 8, b: 4 },
    hovermode: "closest",
    showlegend: false,
    // On a touch screen, dragging has to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  Plotly.react(chart, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

const axis = (text, more) => ({
  title: { text, standoff: 6 }, automargin: true, gridcolor: "#8883", zeroline: false, ...more,
});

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

function drawCurves() {
  const controls = data.vectors.filter(({ kind }) => kind === "control").map(({ name }) => name);
  showLegend("#curves", data.vectors.map(({ name }) => name), vectorsColour);
  addCharts("#curves", data.curves.map(({ title }) => title)).forEach((chart, at) => {
    const traces = data.curves[at].lines.map(([name, curve]) =>
      line(name, Object.keys(curve).map(Number), Object.values(curve), {
        color: vectorsColour(name), dash: controls.includes(name) ? "dot" : "solid",
      }),
    );
    draw(chart, traces, { xaxis: axis("clusters"), yaxis: axis("V-measure") });
  });
}

function drawMaps(charts) {
  const { words, categories, roles, layouts } = data.maps;
  const groups = data.maps[find("#colouring").value];
  const names = [...new Set(groups)].sort();
  const colourOf = (name) => colour(names.indexOf(name));
  const details = (at) => asText([categories[at], roles?.[at]].filter(Boolean).join(" · "));
  showLegend("#maps", names, colourOf);
  layouts.forEach(({ points }, which) => {
    const trace = {
      x: points.map(([x]) => x),
      y: points.map(([, y]) => y),
      mode: "markers",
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

if (data.curves.length) drawCurves();
if (data.maps) setUpMaps();
if (data.losses.length) drawLosses();
