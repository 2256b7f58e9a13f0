// The search box: a word's nearest neighbours in the shared space and in each type's.

const NEIGHBOURS = 10;

function dot(left, leftRow, right, rightRow, width) {
  let sum = 0;
  for (let at = 0; at < width; at++) {
    sum += left[leftRow * width + at] * right[rightRow * width + at];
  }
  return sum;
}

// The given rows of `vectors`, through `head` if there is one.
function makeSpace({ name, mostAsked }, vectors, dim, rows, head) {
  const width = head ? head.length / dim : dim;
  const table = new Float32Array(rows.length * width);
  rows.forEach((row, place) => {
    for (let at = 0; at < width; at++) {
      table[place * width + at] = head ? dot(vectors, row, head, at, dim) : vectors[row * dim + at];
    }
  });
  const lengths = rows.map((_, place) => Math.sqrt(dot(table, place, table, place, width)) || 1);
  return { name, mostAsked, rows, table, width, lengths };
}

function makeSpaces({ words, vectors, scales, types, mostAsked }) {
  const [bytes, scaleOf] = [decode(vectors, Int8Array), decode(scales, Float32Array)];
  const [dim, rows] = [bytes.length / words.length, [...words.keys()]];
  const numbers = new Float32Array(bytes).map((byte, at) => byte * scaleOf[Math.floor(at / dim)]);
  const typeSpaces = types.map((type) => {
    const present = decode(type.present, Uint8Array);
    const itsRows = rows.filter((row) => present[row]);
    return makeSpace(type, numbers, dim, itsRows, decode(type.head, Float32Array));
  });
  const name = types.length ? "shared" : "nearest";
  return [makeSpace({ name, mostAsked }, numbers, dim, rows), ...typeSpaces];
}

// Every other word of the space by its cosine with the mean of `ownRows`; null if it lacks one.
function ranked({ rows, table, width, lengths }, ownRows) {
  const places = ownRows.map((row) => rows.indexOf(row));
  if (places.includes(-1)) return null;
  const query = new Float32Array(width).map((_, at) =>
    places.reduce((sum, place) => sum + table[place * width + at], 0),
  );
  const length = Math.hypot(...query) || 1;
  return rows
    .map((row, place) => ({ row, cosine: dot(query, 0, table, place, width) / length / lengths[place] }))
    .filter(({ row }) => !ownRows.includes(row))
    .sort((first, second) => second.cosine - first.cosine);
}

const wordItem = (word, ...rest) =>
  element("li", {}, element("button", { onclick: () => search(word) }, word), ...rest);

function neighbourCard({ name, mostAsked }, nearest, { words, spellingOf, usesOf, askedBy }, ownRows) {
  const about = element("small", {}, data.types[name] ?? (name === "shared" ? "all types together" : ""));
  if (!nearest) return card(name, about, element("p", {}, "Absent from this type."));
  // As on the command line: only labels that are used enough, in one spelling each.
  const leastUses = Math.min(mostAsked, Math.max(...ownRows.map((row) => askedBy[row])));
  const shown = new Set([-1, ...ownRows.map((row) => spellingOf[row])]);
  const items = nearest
    .filter(({ row }) => usesOf[row] >= leastUses)
    .filter(({ row }) => !shown.has(spellingOf[row]) && shown.add(spellingOf[row]))
    .slice(0, NEIGHBOURS)
    .map((near) => wordItem(words[near.row], element("span", {}, near.cosine.toFixed(2))));
  return card(name, about, element("ol", {}, ...items));
}

function describeScope({ words, total }) {
  const count = words.length.toLocaleString("en");
  if (!total) return `the ${count} words that were read from this file`;
  if (total === words.length) return `all ${count} words`;
  return `the ${count} most frequent of ${total.toLocaleString("en")} words`;
}

function describeMatch(typed, meant) {
  if (!typed) return "";
  if (!meant.length) return `There is no “${typed}” here.`;
  if (meant.length > 1) return `“${typed}” has no vector of its own: this is the mean of ${meant.join(" and ")}.`;
  return plain(meant[0]) === plain(typed) ? "" : `Showing “${meant[0]}” for “${typed}”.`;
}

function showNeighbours() {
  const source = data.search[find("#searched").selectedIndex];
  source.spaces ??= makeSpaces(source);
  source.vocabulary ??= new Vocabulary(source.words);
  source.spellingOf ??= decode(source.spellings, Int32Array);
  source.usesOf ??= decode(source.uses, Float32Array);
  source.askedBy ??= decode(source.asked, Float32Array);
  const { words, spaces, vocabulary } = source;
  const typed = find("#word").value.trim();
  const rows = typed ? vocabulary.rowsOf(typed) : [];
  const meant = rows.map((row) => words[row]);
  const nearest = rows.length ? spaces.map((space) => ranked(space, rows)) : [];

  const cards = nearest.map((list, at) => neighbourCard(spaces[at], list, source, rows));
  const alike = vocabulary.alike(typed, NEIGHBOURS + 1).filter((row) => !rows.includes(row));
  if (alike.length) {
    const title = rows.length ? "spelt alike" : typed ? "Did you mean" : "Try one of these";
    const items = alike.slice(0, NEIGHBOURS).map((row) => wordItem(words[row]));
    const about = element("small", {}, rows.length ? "not by meaning" : "");
    cards.splice(1, 0, Object.assign(card(title, about, element("ol", {}, ...items)), { id: "alike" }));
  }
  find("#search-scope").textContent = `The nearest words by cosine, among ${describeScope(source)}.`;
  find("#search-match").textContent = describeMatch(typed, meant);
  find("#neighbours .lists").replaceChildren(...cards);

  if (!data.maps) return;
  // The map marks a misspelt word's best match, and stands a neighbour in for a word that it lacks.
  const shown = rows.length || !typed ? rows : alike.slice(0, 1);
  const others = nearest[0] ?? (shown.length ? ranked(spaces[0], shown) : []);
  markOnMaps(typed, shown.map((row) => words[row]).join(" "), others.map(({ row }) => words[row]));
}

// A word that was chosen by keyboard leaves the page, so the focus goes back to the box.
function search(word) {
  const box = find("#word");
  const wasInList = document.activeElement.matches("#neighbours .lists :focus-visible");
  box.value = word;
  box.dispatchEvent(new Event("input"));
  if (wasInList) box.focus();
}

function setUpSearch() {
  const { words, commonest } = data.search[0];
  const box = find("#word");
  find("#neighbours .chips").append(...commonest.map((word) => wordItem(word)));
  box.value = commonest[0] ?? (words.includes("dog") ? "dog" : words[0]);
  control("#searched", showNeighbours, { applyNow: false });
  control("#word", showNeighbours);
  box.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") find("#neighbours .lists > #alike:first-child button")?.click();
  });
}

if (data.search.length) setUpSearch();
