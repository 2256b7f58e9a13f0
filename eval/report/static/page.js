// The comparison table's colours and controls.

function vectorsColour(name) {
  const index = data.vectors.findIndex((entry) => entry.name === name);
  const firstControl = data.vectors.findIndex((entry) => entry.kind === "control");
  return data.vectors[index].kind === "control" ? GREYS[index - firstControl] : colour(index);
}

for (const swatch of findAll("[data-vectors]")) {
  swatch.style.color = vectorsColour(data.vectors[swatch.dataset.vectors].name);
}

control("#baseline", (select) => {
  for (const difference of findAll("[data-baseline]")) {
    difference.hidden = Number(difference.dataset.baseline) !== select.selectedIndex;
  }
});

control("#all-metrics", (box) => {
  for (const group of findAll(".secondary")) group.hidden = !box.checked;
});
