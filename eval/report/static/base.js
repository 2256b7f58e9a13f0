// What every page's scripts share.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const findAll = (selector) => document.querySelectorAll(selector);

const PALETTE = [
  "#3b73e8", "#f08a24", "#14a673", "#e0475b", "#9161d9", "#12b5cb", "#d9b310",
  "#ee7fc0", "#9a6a45", "#8dbf2e", "#56669e", "#a8328c", "#7fb8f5",
];
const GREYS = ["#a6adba", "#737c8c"];
const colour = (index) => PALETTE[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`;

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function card(title, ...content) {
  const breakable = title.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);
  return element("div", { className: "card" }, element("h3", {}, ...breakable), ...content);
}

function decode(base64, ArrayType) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new ArrayType(bytes.buffer);
}

// Calls `apply` now and at each change. After Back, a browser would restore the control and tell
// no script. So each has autocomplete="off", and its value is kept in the history entry instead.
function control(selector, apply, { applyNow = true } = {}) {
  const input = find(selector);
  if (!input) return;
  const property = input.type === "checkbox" ? "checked" : "value";
  const kept = history.state?.[selector];
  const isChoice = !input.options || [...input.options].some(({ value }) => value === kept);
  if (kept !== undefined && isChoice) input[property] = kept;
  controlValues[selector] = input[property];
  input.addEventListener(input.tagName === "SELECT" ? "change" : "input", () => {
    controlValues[selector] = input[property];
    apply(input);
    history.replaceState(controlValues, "");
  });
  if (applyNow) apply(input);
}

const controlValues = {};
addEventListener("hashchange", () => history.replaceState(controlValues, ""));

// A table scrolls sideways only if it must, since its headings then cannot stay in view.
for (const table of findAll(".scrolls > table")) {
  const holder = table.parentElement;
  const fit = () => holder.classList.toggle("scrolls", table.offsetWidth > holder.offsetWidth);
  for (const box of [table, holder]) new ResizeObserver(fit).observe(box);
}

function showLegend(section, names, colourOf) {
  const items = names.map((name) => {
    const swatch = element("i", { className: "swatch", style: `background: ${colourOf(name)}` });
    return element("li", {}, swatch, name);
  });
  find(`${section} .legend`).replaceChildren(...items);
}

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
