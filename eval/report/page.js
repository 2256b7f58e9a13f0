// What the other scripts share, and the comparison table's controls.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const findAll = (selector) => document.querySelectorAll(selector);

const PALETTE = [
  "#3b73e8", "#f08a24", "#14a673", "#e0475b", "#9161d9", "#12b5cb", "#d9b310",
  "#ee7fc0", "#9a6a45", "#8dbf2e", "#56669e", "#a8328c", "#7fb8f5",
];
const GREYS = ["#a6adba", "#737c8c"];
const colour = (index) => PALETTE[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`;

function vectorsColour(name) {
  const index = data.vectors.findIndex((entry) => entry.name === name);
  const firstControl = data.vectors.findIndex((entry) => entry.kind === "control");
  return data.vectors[index].kind === "control" ? GREYS[index - firstControl] : colour(index);
}

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const card = (title, ...content) =>
  element("div", { className: "card" }, element("h3", {}, title), ...content);

for (const swatch of findAll("[data-vectors]")) {
  swatch.style.background = vectorsColour(data.vectors[swatch.dataset.vectors].name);
}

find("#baseline").addEventListener("change", ({ target }) => {
  for (const difference of findAll("[data-baseline]")) {
    difference.hidden = Number(difference.dataset.baseline) !== target.selectedIndex;
  }
});

find("#all-metrics")?.addEventListener("change", ({ target }) => {
  for (const group of findAll(".secondary")) group.hidden = !target.checked;
});
