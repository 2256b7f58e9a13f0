// The search box: a word's nearest neighbours in the shared space and in each type's.

const NEIGHBOURS = 10;
const plain = (word) => word.toLowerCase().normalize("NFC").replace(/[\s_]+/g, " ").trim();

function decode(text, ArrayType) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new ArrayType(bytes.buffer);
}

function dot(left, leftRow, right, rightRow, width) {
  let sum = 0;
  for (let at = 0; at < width; at++) {
    sum += left[leftRow * width + at] * right[rightRow * width + at];
  }
  return sum;
}

// The given rows of `vectors`, through `head` if there is one.
function makeSpace(name, vectors, dim, rows, head) {
  const width = head ? head.length / dim : dim;
  const table = new Float32Array(rows.length * width);
  rows.forEach((row, place) => {
    for (let at = 0; at < width; at++) {
      table[place * width + at] = head ? dot(vectors, row, head, at, dim) : vectors[row * dim + at];
    }
  });
  const lengths = rows.map((_, place) => Math.sqrt(dot(table, place, table, place, width)) || 1);
  return { name, rows, table, width, lengths };
}

function makeSpaces({ words, vectors, types }) {
  const numbers = Float32Array.from(decode(vectors, Int8Array));
  const [dim, rows] = [numbers.length / words.length, [...words.keys()]];
  const typeSpaces = types.map((type) => {
    const present = decode(type.present, Uint8Array);
    const itsRows = rows.filter((row) => present[row]);
    return makeSpace(type.name, numbers, dim, itsRows, decode(type.head, Float32Array));
  });
  return [makeSpace(types.length ? "shared" : "nearest", numbers, dim, rows), ...typeSpaces];
}

function neighbours({ rows, table, width, lengths }, own) {
  const cosine = (place) => dot(table, own, table, place, width) / lengths[own] / lengths[place];
  return rows
    .map((row, place) => ({ row, cosine: cosine(place) }))
    .filter(({ row }) => row !== rows[own])
    .sort((first, second) => second.cosine - first.cosine)
    .slice(0, NEIGHBOURS);
}

const wordItem = (word, ...rest) =>
  element("li", {}, element("button", { onclick: () => search(word) }, word), ...rest);

function neighbourCard(space, row, words) {
  const own = space.rows.indexOf(row);
  if (own < 0) return card(space.name, element("p", {}, "Absent from this type."));
  const items = neighbours(space, own).map((near) =>
    wordItem(words[near.row], element("span", {}, near.cosine.toFixed(2))),
  );
  return card(space.name, element("ol", {}, ...items));
}

function describeScope({ words, total }) {
  const count = words.length.toLocaleString("en");
  if (!total) return `the ${count} words that were read from this file`;
  if (total === words.length) return `all ${count} words`;
  return `the ${count} most frequent of ${total.toLocaleString("en")} words`;
}

function showNeighbours() {
  const source = data.search[find("#searched").selectedIndex];
  source.spaces ??= makeSpaces(source);
  source.plain ??= source.words.map(plain);
  const { words, spaces } = source;
  const typed = find("#word").value;
  const query = plain(typed);
  const row = words.includes(typed) ? words.indexOf(typed) : source.plain.indexOf(query);

  find("#search-scope").textContent = `By cosine, among ${describeScope(source)}.`;
  if (row >= 0) {
    find(".lists").replaceChildren(...spaces.map((space) => neighbourCard(space, row, words)));
    return;
  }
  const similar = words.filter((_, at) => source.plain[at].startsWith(query)).slice(0, NEIGHBOURS);
  const title = query ? `There is no “${typed.trim()}” here.` : "Try one of these.";
  const list = element("ol", {}, ...similar.map((word) => wordItem(word)));
  find(".lists").replaceChildren(card(title, list));
}

function search(word) {
  find("#word").value = word;
  showNeighbours();
}

if (data.search.length) {
  find("#word").addEventListener("input", showNeighbours);
  find("#searched").addEventListener("change", showNeighbours);
  const { words, suggestions } = data.search[0];
  find(".chips").append(...suggestions.map((word) => wordItem(word)));
  search(suggestions[0] ?? (words.includes("dog") ? "dog" : words[0]));
}
