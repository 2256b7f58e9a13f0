// t-SNE maps that name as many words as there is room for. Plotly's charts cannot be pinched.

const MOST_ZOOM = 40;
const MAP_MARGIN = 28; // pixels
const LETTER = { width: 6.4, height: 14 }; // about the room that one letter of a name takes

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const shortened = (text) => (text.length > 28 ? `${text.slice(0, 27)}…` : text);
const middle = (values) => values.sort((a, b) => a - b)[Math.floor(values.length / 2)];

// What all the maps share: each word's group and colour, and the word that is marked.
const mapState = { groups: [], colours: [], mark: null };

class WordMap {
  constructor({ name, points }) {
    this.points = points; // each from 0 to 1, both ways
    this.view = { zoom: 1, x: 0.5, y: 0.5 };
    this.svg = svgElement("svg", { role: "img", "aria-label": `Map of the words in ${name}` });
    const button = (text, title, onclick) => element("button", { title, ariaLabel: title, onclick }, text);
    const buttons = element("div", { className: "zoom" },
      button("+", "Zoom in", () => this.zoomBy(2)),
      button("−", "Zoom out", () => this.zoomBy(0.5)),
      button("↺", "Show all", () => this.zoomBy(0)),
    );
    find("#maps .grid").append(card(name, buttons, this.svg));
    this.listen();
    new ResizeObserver(() => this.draw()).observe(this.svg.parentElement);
  }

  // Its size in pixels, and how many pixels the whole map takes at this zoom.
  get frame() {
    const { width, height } = this.svg.getBoundingClientRect();
    const [across, down] = [width, height].map((side) => (side - 2 * MAP_MARGIN) * this.view.zoom);
    return { width, height, across, down };
  }

  get pixels() {
    const { width, height, across, down } = this.frame;
    return this.points.map(([x, y]) => [
      width / 2 + (x - this.view.x) * across, height / 2 + (y - this.view.y) * down,
    ]);
  }

  // What lies `right` and `below` of the centre stays where it is.
  zoomBy(factor, right = 0, below = 0) {
    const before = this.frame;
    this.view.zoom = Math.min(MOST_ZOOM, Math.max(1, this.view.zoom * factor));
    const gain = this.frame.across / before.across - 1;
    this.panBy(-right * gain, -below * gain);
  }

  panBy(right, below) {
    const { across, down } = this.frame;
    this.centreOn(this.view.x - right / across, this.view.y - below / down);
  }

  centreOn(x, y) {
    const edge = 0.5 / this.view.zoom;
    [this.view.x, this.view.y] = [x, y].map((value) => Math.min(1 - edge, Math.max(edge, value)));
    this.draw();
  }

  // One finger or the mouse pans, two fingers pinch, and a tap picks the nearest word.
  listen() {
    const pointers = new Map();
    let travelled = 0;
    const placeOf = ({ clientX, clientY }) => {
      const { left, top, width, height } = this.svg.getBoundingClientRect();
      return [clientX - left - width / 2, clientY - top - height / 2];
    };
    const grip = () => {
      const [[x, y], [u, v] = [x, y]] = pointers.values();
      return { x: (x + u) / 2, y: (y + v) / 2, span: Math.hypot(x - u, y - v) || 1 };
    };
    this.svg.onpointerdown = (event) => {
      if (!pointers.size) travelled = 0;
      pointers.set(event.pointerId, placeOf(event));
      this.svg.setPointerCapture(event.pointerId);
    };
    this.svg.onpointermove = (event) => {
      if (!pointers.has(event.pointerId)) return;
      const before = grip();
      pointers.set(event.pointerId, placeOf(event));
      const { x, y, span } = grip();
      travelled += Math.hypot(x - before.x, y - before.y) + Math.abs(span - before.span);
      this.panBy(x - before.x, y - before.y);
      if (pointers.size > 1) this.zoomBy(span / before.span, x, y);
    };
    this.svg.onpointerup = this.svg.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
    this.svg.onclick = (event) => travelled < 5 && this.pick(...placeOf(event));
    this.svg.ondblclick = (event) => this.zoomBy(2, ...placeOf(event));
    // The plain wheel scrolls the page. A pinch on a trackpad arrives as the wheel with Ctrl.
    this.svg.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoomBy(2 ** Math.max(-0.5, Math.min(0.5, -event.deltaY / 60)), ...placeOf(event));
    }, { passive: false });
  }

  pick(right, below) {
    const { width, height } = this.frame;
    const gaps = this.pixels.map(([x, y]) => Math.hypot(x - width / 2 - right, y - height / 2 - below));
    const least = Math.min(...gaps);
    if (least < 24 && data.search.length) search(data.maps.words[gaps.indexOf(least)]);
  }

  reveal(at) {
    const { width, height } = this.frame;
    const [x, y] = this.pixels[at];
    if (x < 0 || x > width || y < 0 || y > height) this.centreOn(...this.points[at]);
  }

  draw() {
    const { words, roles, categories, clusters } = data.maps;
    const [{ width, height }, pixels, { groups, colours, mark }] = [this.frame, this.pixels, mapState];
    const visible = [...words.keys()].filter((at) => {
      const [x, y] = pixels[at];
      return x >= 0 && x <= width && y >= 0 && y <= height;
    });
    const dots = visible.map((at) => {
      const details = [categories?.[at], roles?.[at]].filter(Boolean).join(" · ");
      const shape = roles?.[at] === "attribute" ? "m0-5 5 5-5 5-5-5z" : "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0";
      const title = svgElement("title", {}, `${words[at]}\n${details}`.trim());
      return svgElement("path", { class: "point", d: `M${pixels[at]}${shape}`, fill: colours[at] }, title);
    });

    // A name is left out if it would overlap an earlier one: the mark, groups, then frequent words.
    const [names, taken] = [[], []];
    const name = (text, [x, y], kind, scale = 1) => {
      const half = (scale * shortened(text).length * LETTER.width) / 2 + 3;
      x = Math.min(width - half, Math.max(half, x));
      const overlaps = (box) => Math.abs(x - box.x) < half + box.half && Math.abs(y - box.y) < scale * box.room;
      if (taken.some(overlaps)) return;
      taken.push({ x, y, half, room: LETTER.height * (this.view.zoom < 1.5 ? 1.9 : 1) });
      names.push(svgElement("text", { class: kind, x, y }, shortened(text)));
    };
    const above = (at, gap) => [pixels[at][0], pixels[at][1] - gap];
    if (mark && visible.includes(mark.at)) {
      dots.push(svgElement("circle", { class: "ring", cx: pixels[mark.at][0], cy: pixels[mark.at][1], r: 9 }));
      name(mark.text, above(mark.at, 14), "marked", 1.2);
    }
    if (this.view.zoom < 1.5 && (groups === categories || groups === clusters)) {
      for (const group of new Set(groups)) {
        const members = pixels.filter((_, at) => groups[at] === group);
        name(group, [0, 1].map((axis) => middle(members.map((point) => point[axis]))), "group", 1.1);
      }
    }
    for (const at of visible) if (at !== mark?.at) name(words[at], above(at, 7), "name");
    this.svg.classList.toggle("zoomed", this.view.zoom > 1);
    this.svg.replaceChildren(...dots, ...names.reverse());
  }
}

const wordMaps = data.maps?.layouts.map((layout) => new WordMap(layout));

// `nearest` are the other words, nearest first.
function markOnMaps(typed, word, nearest) {
  const placeOf = new Map(data.maps.words.map((one, at) => [plain(one), at]));
  const shown = word && [word, ...nearest].find((one) => placeOf.has(plain(one)));
  const isStandIn = shown && shown !== word;
  mapState.mark = shown ? { at: placeOf.get(plain(shown)), text: isStandIn ? `${shown}, for ${word}` : word } : null;
  if (document.activeElement !== find("#map-word")) find("#map-word").value = typed;
  find("#map-match").textContent = isStandIn
    ? `“${word}” is not among these words. The ring is on the nearest that is: “${shown}”.`
    : typed && !shown ? `There is no “${typed}” here.` : "";
  for (const map of wordMaps) {
    if (shown) map.reveal(mapState.mark.at);
    map.draw();
  }
}

if (data.maps) {
  find("#map-word").addEventListener("input", ({ target }) => search(target.value));
  control("#colouring", (select) => {
    const groups = data.maps[select.value];
    const names = [...new Set(groups)].sort();
    const colourOf = (name) => colour(names.indexOf(name));
    Object.assign(mapState, { groups, colours: groups.map(colourOf) });
    showLegend("#maps", names, colourOf);
    for (const map of wordMaps) map.draw();
  });
}
