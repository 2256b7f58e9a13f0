// Suggestions for the labels that the reader gives. A label is known by its place in `labels`.

const SUGGESTIONS = 8;

// The sum that Suggester.table describes.
function suggestionsFor(given) {
  const { base, weights, usual } = data.suggest;
  const blend = given.length ? Math.max(0, 1 - (given.length + 1) / usual) ** 2 : 0;
  const found = new Map();
  function add(label, thousandths, cause) {
    if (!found.has(label)) found.set(label, { label, score: 0, because: null, most: 0 });
    const one = found.get(label);
    one.score += thousandths / 1000;
    if (cause !== null && thousandths > one.most) [one.because, one.most] = [cause, thousandths];
  }
  for (const [label, score] of base) add(label, (1 - blend) * score, null);
  for (const cause of given) {
    for (const [label, weight, share] of weights[cause]) {
      add(label, weight + (blend * share) / given.length, cause);
    }
  }
  return [...found.values()]
    .filter(({ label }) => !given.includes(label))
    .sort((first, second) => second.score - first.score)
    .slice(0, SUGGESTIONS);
}

function setUpSuggestions() {
  const { labels, weights } = data.suggest;
  const vocabulary = new Vocabulary(labels.slice(0, weights.length));
  const box = find("#label");
  let given = [];

  function change(newGiven) {
    const wasByKeyboard = document.activeElement.matches("#suggest :focus-visible");
    [given, box.value] = [[...new Set(newGiven)], ""];
    show();
    if (wasByKeyboard) box.focus();
  }

  function addButton(label, others) {
    const onclick = () => change([...others, label]);
    return element("button", { onclick, disabled: label >= weights.length }, labels[label]);
  }

  // A label may hold a comma, so the text is split only if it is no label as a whole.
  function typedLabels() {
    const whole = vocabulary.rowOf(box.value);
    const parts = box.value.split(/[,;]/).filter((part) => part.trim());
    return whole === undefined ? parts.map((part) => vocabulary.rowOf(part) ?? part.trim()) : [whole];
  }

  function show() {
    const typed = typedLabels();
    const unknown = typed.find((one) => typeof one === "string");
    const all = [...new Set([...given, ...typed.filter((one) => typeof one === "number")])];
    const cards = [];
    if (unknown) {
      const items = vocabulary.alike(unknown, SUGGESTIONS).map((label) => element("li", {}, addButton(label, all)));
      if (items.length) cards.push(card("Did you mean", element("ol", { id: "labels-alike" }, ...items)));
    }
    const items = suggestionsFor(all).map(({ label, score, because }) =>
      element("li", {},
        addButton(label, all),
        element("span", { className: "because" }, because === null ? "" : `from ${labels[because]}`),
        element("span", {}, score.toFixed(2)),
      ),
    );
    const title = all.length ? `With ${all.map((label) => labels[label]).join(" · ")}` : "With no label yet";
    cards.push(card(title, element("ol", { id: "suggested" }, ...items)));
    find("#suggest .lists").replaceChildren(...cards);
    find("#label-match").textContent = unknown ? `There is no “${unknown}” here.` : "";
    find("#given").replaceChildren(...given.map((label) => {
      const onclick = () => change(given.filter((other) => other !== label));
      return element("li", {}, element("button", { onclick, title: "Remove" }, `${labels[label]} ×`));
    }));
  }

  box.addEventListener("input", show);
  box.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    const typed = typedLabels();
    if (typed.every((one) => typeof one === "number")) change([...given, ...typed]);
    else find("#labels-alike button")?.click();
  });
  change([0]); // the commonest label, as an example
}

if (data.suggest) setUpSuggestions();
control("#all-duplicates", (box) => (find("#more-duplicates").hidden = !box.checked));
