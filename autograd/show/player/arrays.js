// Arrays: their entries, and how a grid of numbers or a heat map of one is drawn.

let arrays = [];
let look = {}; // the palette, and the scale of the gradients

function unpack({ shape, data, bytes, logical }) {
  const { buffer } = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const entries = new (bytes === 4 ? Float32Array : Float64Array)(buffer);
  const finite = entries.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), Infinity);
  const high = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  return { shape, entries, logical, low, high };
}

const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
const unravel = (index, shape) => shape.map((n, axis) => Math.floor(index / sizeOf(shape.slice(axis + 1))) % n);
const ravel = (place, shape) => place.reduce((index, at, axis) => index * shape[axis] + at, 0);
const entryName = (name, index, shape) => name.join(shape.length ? `[${unravel(index, shape).join(", ")}]` : "");

// As Python writes the numbers elsewhere on the page.
function number(x, digits = 4) {
  if (x === undefined) return "…"; // beyond the entries that the page holds
  if (!Number.isFinite(x)) return `${x}`.replace("Infinity", "∞").replace("-", "−");
  const [front, power] = x.toExponential(digits - 1).split("e").map(Number);
  const plain = Math.abs(x) > 10 ** digits - 1 ? Math.abs(x) < 1e6 && x.toFixed(0) : power >= -4 && `${+x.toPrecision(digits)}`;
  return (plain || `${front}e${power}`).replaceAll("-", "−");
}

// The colour of an entry as [red, green, blue]: grey for a value, and by sign for a gradient.
function shade(x, array, isGradient, scale = Math.max(array.high, -array.low)) {
  const channels = (hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  if (!Number.isFinite(x)) return channels(look.NOT_FINITE);
  if (!isGradient) return Array(3).fill(245 - (200 * (x - array.low)) / (array.high - array.low || 1));
  if (x === 0) return channels(look.BLANK);
  const strength = 0.15 + 0.85 * Math.sqrt(Math.min(Math.abs(x) / scale, 1));
  return channels(x > 0 ? look.POSITIVE : look.NEGATIVE).map((full) => 255 + (full - 255) * strength);
}

function addShape(parent, tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}

// An array drawn into a rectangle of an SVG: `down` × `across` of its planes, from plane `first`.
class Sheet {
  constructor(parent, area, { shape, numbers, down, across }, isGradient) {
    const [depth, rows, columns] = [1, 1, ...shape].slice(-3);
    const width = (area.width + look.gap) / across - look.gap;
    const height = (area.height + look.gap) / down - look.gap;
    Object.assign(this, { area, numbers, down, across, depth, rows, columns, width, height, isGradient });
    this.content = addShape(parent, "g", { class: "sheet" });
    this.marks = addShape(parent, "g", { class: "marks" });
    this.first = 0;
  }

  // The planes in view, each with its number and its rectangle.
  planes() {
    const { area, across, width, height } = this;
    return Array.from({ length: this.down * across }, (_, count) => {
      const [row, column] = [Math.floor(count / across), count % across];
      const [x, y] = [area.x + column * (width + look.gap), area.y + row * (height + look.gap)];
      return { plane: this.first + row * this.depth + column, x, y, width, height };
    });
  }

  // The rectangle of an entry, if it is in view.
  areaOf(index, planes = this.planes()) {
    const { rows, columns } = this;
    const found = planes.find(({ plane }) => plane === Math.floor(index / (rows * columns)));
    const [width, height] = [this.width / columns, this.height / rows];
    const [row, column] = [Math.floor(index / columns) % rows, index % columns];
    return found && { x: found.x + column * width, y: found.y + row * height, width, height };
  }

  // The entry under the pointer, if any.
  indexAt({ clientX, clientY }) {
    const point = new DOMPoint(clientX, clientY).matrixTransform(this.content.getScreenCTM().inverse());
    for (const { plane, x, y, width, height } of this.planes()) {
      const [u, v] = [(point.x - x) / width, (point.y - y) / height];
      if (Math.min(u, v) < 0 || Math.max(u, v) >= 1) continue;
      return (plane * this.rows + Math.floor(v * this.rows)) * this.columns + Math.floor(u * this.columns);
    }
  }

  // With no array the cells are `blank`. The entry at `asked` is the quiz's.
  paint(array, blank, asked) {
    const state = [array, blank, asked, this.first];
    if (this.painted?.every((part, at) => part === state[at])) return;
    this.painted = state;
    this.content.replaceChildren();
    const size = this.rows * this.columns;
    for (const { plane, ...area } of this.planes()) {
      if (this.numbers) for (let i = plane * size; i < (plane + 1) * size; i++) this.paintEntry(array, i, blank, asked);
      else if (!array) addShape(this.content, "rect", { ...area, fill: blank ?? "#fff" });
      else addShape(this.content, "image", { ...area, href: this.heatMap(array, plane), preserveAspectRatio: "none" });
    }
  }

  paintEntry(array, index, blank, asked) {
    const [area, x] = [this.areaOf(index), array?.entries[index]];
    const fill = array && this.isGradient ? `rgb(${shade(x, array, true, look.scale)})` : blank;
    addShape(this.content, "rect", { ...area, fill: fill ?? "#fff", stroke: look.RULED });
    const text = addShape(this.content, "text", { x: area.x + area.width / 2, y: area.y + area.height - 4.5 });
    text.textContent = (array ? number(x, 3) : "") + (index === asked ? (array ? "+?" : "?") : "");
  }

  // A pixel shows the entry of its block that is furthest from 0.
  heatMap(array, plane) {
    const { rows, columns } = this;
    const [width, height] = [Math.min(columns, 128), Math.min(rows, 128)];
    const blocks = Array(width * height);
    array.entries.subarray(plane * rows * columns, (plane + 1) * rows * columns).forEach((x, i) => {
      const at = Math.floor((Math.floor(i / columns) * height) / rows) * width + Math.floor(((i % columns) * width) / columns);
      if (!Number.isNaN(blocks[at]) && !(Math.abs(blocks[at]) >= Math.abs(x))) blocks[at] = x;
    });
    const pixels = new ImageData(width, height);
    blocks.forEach((x, at) => pixels.data.set([...shade(x, array, this.isGradient), 255], 4 * at));
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas.toDataURL();
  }

  mark(indices, kind) {
    const planes = this.planes();
    for (const index of indices) {
      const area = this.areaOf(index, planes);
      if (area) addShape(this.marks, "rect", { ...area, class: `${kind} ${this.numbers ? "" : "tiny"}`, "data-index": index });
    }
  }
}
