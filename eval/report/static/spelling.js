// From what the reader types to the words that they may mean.

const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_]+/g, " ").trim();
const runTogether = (text) => text.replace(/(?<=\p{L})[ -](?=\p{L})/gu, ""); // t-shirt, t shirt
const piecesOf = (text) => text.split(/[^\p{L}\p{N}]+/u).filter(Boolean);

// An ending, and what may stand in its place in another form of the same word.
const INFLECTIONS = [
  [/s$/, ""], [/es$/, ""], [/ies$/, "y"], [/ves$/, "f"], [/ves$/, "fe"], [/men$/, "man"],
  [/(ing|ed)$/, ""], [/(ing|ed)$/, "e"], [/(.)\1(ing|ed)$/, "$1"], [/ied$/, "y"],
  [/$/, "s"], [/$/, "es"], [/y$/, "ies"],
];

// Edits from one text to the other. Swapping two neighbouring letters is one.
function editDistance(first, second) {
  let [older, old] = [[], [...Array(second.length + 1).keys()]];
  for (let i = 1; i <= first.length; i++) {
    const row = [i];
    for (let j = 1; j <= second.length; j++) {
      const isSwap = first[i - 1] === second[j - 2] && first[i - 2] === second[j - 1];
      const change = old[j - 1] + (first[i - 1] === second[j - 1] ? 0 : 1);
      row[j] = Math.min(old[j] + 1, row[j - 1] + 1, change, isSwap ? older[j - 2] + 1 : Infinity);
    }
    [older, old] = [old, row];
  }
  return old[second.length];
}

// Its words come most frequent first, and a word is known by its row.
class Vocabulary {
  constructor(words) {
    this.words = words;
    this.plain = words.map(plain);
    const backwards = (list) => list.map((word, row) => [word, row]).reverse();
    this.rows = new Map([this.plain.map(runTogether), this.plain, words].flatMap(backwards));
  }

  // The word as typed, or else another form of it. Undefined if there is neither.
  rowOf(typed) {
    const text = plain(typed);
    const irregular = text.replace(/\S+$/, (last) => IRREGULAR.get(last) ?? last);
    const regular = INFLECTIONS.map(([ending, other]) => text.replace(ending, other));
    const others = [text, irregular, ...regular.filter((form) => form.length > 2)];
    const forms = [typed, ...others.flatMap((form) => [form, runTogether(form)])];
    return this.rows.get(forms.find((form) => this.rows.has(form)));
  }

  // The rows whose mean stands for a phrase: its own, else those of all its words, else none.
  rowsOf(typed) {
    const own = this.rowOf(typed);
    const rows = own === undefined ? plain(typed).split(" ").map((word) => this.rowOf(word)) : [own];
    return rows.includes(undefined) ? [] : rows;
  }

  // Phrases with the typed words, then near misses and words that begin alike or hold the text.
  alike(typed, most) {
    const text = plain(typed);
    const [pieces, slack] = [piecesOf(text), Math.min(2, Math.floor(text.length / 4))];
    const [isKnown, isExact] = [this.rowOf(typed) !== undefined, this.rows.has(text)];
    const stems = pieces.map((piece) => piece.replace(/(?<=...)s$/, ""));
    const rankOf = (word) => {
      const isMet = word.includes(text) || (stems.length && stems.every((stem) => word.includes(stem)));
      const own = isMet ? piecesOf(word) : [];
      if (isMet && pieces.every((piece, at) => own.includes(piece) || own.includes(stems[at]))) return 0;
      if (isKnown) return isExact && word.startsWith(text) ? 1 : Infinity;
      const edits = Math.abs(word.length - text.length) <= slack ? editDistance(text, word) : Infinity;
      if (edits <= slack && edits <= 1) return 1;
      if (word.startsWith(text)) return 2;
      if (isMet && stems.every((stem) => own.some((piece) => piece.startsWith(stem)))) return 3;
      if (edits <= slack) return 4;
      return isMet && text.length > 2 ? 5 : Infinity;
    };
    return this.plain
      .map((word, row) => ({ row, rank: rankOf(word) }))
      .filter(({ rank }) => rank < Infinity)
      .sort((first, second) => first.rank - second.rank)
      .slice(0, most)
      .map(({ row }) => row);
  }
}

const IRREGULAR = new Map(data.irregular);
