// What all the panels draw with: numbers as text, colours, axes and heat maps.

const ORANGE = [240, 135, 20];
const BLUE = [30, 125, 205];
const NOT_FINITE = [255, 143, 208];
const CLASS_COLOURS = [
  BLUE, ORANGE, [0, 158, 115], [204, 121, 167], [110, 80, 190],
  [170, 160, 20], [200, 50, 50], [60, 190, 215], [140, 90, 50], [90, 95, 105],
];

const range = (count) => [...Array(count).keys()];
const clamp = (x, low, high) => Math.max(low, Math.min(x, high));
const css = (colour) => `rgb(${colour})`;
const paler = (colour, strength) => colour.map((channel) => Math.round(255 + (channel - 255) * strength));
const signed = (x) => (Number.isNaN(x) ? NOT_FINITE : paler(x > 0 ? ORANGE : BLUE, Math.min(Math.abs(x), 1)));
// Stronger for small numbers, which a few large ones would otherwise leave white.
const vivid = (x) => signed(Math.sign(x) * Math.abs(x) ** 0.7);
const em = () => parseFloat(getComputedStyle(document.body).fontSize);

// The least and the greatest of the finite numbers.
function extent(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const x of numbers) if (Number.isFinite(x)) [low, high] = [Math.min(low, x), Math.max(high, x)];
  return low <= high ? [low, high] : [1, 1];
}

const largest = (numbers) => Math.max(...extent(numbers).map(Math.abs));

function format(x, digits = 3) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "NaN" : x > 0 ? "∞" : "−∞";
  const size = Math.abs(x);
  const rounded = Number(x.toPrecision(digits));
  const isPlain = size === 0 || (size >= 0.001 && size < 10 ** Math.max(digits, 6));
  return (isPlain ? String(rounded) : rounded.toExponential()).replace("e+", "e").replaceAll("-", "−");
}

// A new last child of `parent`. Text goes in as text, whoever wrote it.
function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const child = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  child.textContent = text;
  return parent.appendChild(set(child, attributes));
}

function set(element, attributes) {
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  return element;
}

function place(element, left, top, width, height) {
  Object.assign(element.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
}

// A path through the points, with a gap at each that is not finite.
function line(points) {
  let pen = "M";
  return points.map(([x, y]) => {
    const isFinite = Number.isFinite(x + y);
    const piece = isFinite ? `${pen}${x.toFixed(1)},${clamp(y, -1e4, 1e4).toFixed(1)}` : "";
    pen = isFinite ? "L" : "M";
    return piece;
  }).join("");
}

// ---- Axes. A scale turns a number into a share of the axis, and back, and knows its ticks. ----

function linearScale(low, high, margin = 0) {
  const pad = high > low ? margin * (high - low) : Math.abs(low) / 2 || 1;
  [low, high] = [low - pad, high + pad];
  const ticks = (most) => {
    const least = (high - low) / most;
    const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(least))).find((x) => x >= least);
    return range(most + 1).map((i) => (Math.ceil(low / step) + i) * step).filter((x) => x <= high);
  };
  return { share: (x) => (x - low) / (high - low), at: (share) => low + share * (high - low), ticks };
}

// With `shift`, it is the logarithm of x + shift, which has room for zero.
function logScale(low, high, shift = 0) {
  const logs = linearScale(Math.log10(low + shift), Math.log10(high + shift));
  const [first, last] = [Math.floor(Math.log10(low || 1)), Math.ceil(Math.log10(high))];
  const ticks = (most) => {
    const every = Math.ceil((Math.log10(high) - Math.log10(low || 1)) / most) || 1;
    const powers = range(last - first + 1).map((i) => first + i).filter((power) => power % every === 0);
    const within = (factors) =>
      powers.flatMap((power) => factors.map((k) => k * 10 ** power)).filter((x) => x >= low && x <= high);
    return every === 1 && within([1]).length < 3 && within([1, 3]).length <= most + 1 ? within([1, 3]) : within([1]);
  };
  return { share: (x) => logs.share(Math.log10(x + shift)), at: (share) => 10 ** logs.at(share) - shift, ticks };
}

// Fills `host` with a pair of axes. `marks` is clipped to them, and `x` and `y` give places in it.
function axes(host, across, up, { xName = "", yName = "", square = false, grid = true, digits = 9 }) {
  // In a small panel the lettering shrinks, and leaves the room to the picture.
  const unit = Math.min(host.clientWidth, host.clientHeight) < 11 * em() ? 0.86 * em() : em();
  host.style.fontSize = `${unit}px`;
  if (square && Math.min(host.clientWidth, host.clientHeight) < 8 * em()) xName = yName = "";
  const bottom = (xName ? 2.5 : 1.4) * unit;
  let height = Math.max(host.clientHeight - bottom - unit / 2, 10);
  const yTicks = up.ticks(clamp(Math.floor(height / (2 * unit)), 3, 6));
  const label = (tick) => (typeof tick === "number" ? [tick, format(tick, digits)] : tick);
  const longest = Math.max(...yTicks.map((tick) => label(tick)[1].length), 1);
  let left = (0.5 * longest + (yName ? 1.8 : 0.7)) * unit;
  let width = Math.max(host.clientWidth - left - (square ? 1 : 1.5) * unit, 10);
  let top = unit / 2;
  if (square) {
    const side = Math.min(width, height);
    [left, top] = [left + (width - side) / 2, top + (height - side) / 2];
    width = height = side;
  }
  const x = (value) => across.share(value) * width;
  const y = (value) => (1 - up.share(value)) * height;
  const frame = add(add(host, "svg", { class: "axes" }), "g", { transform: `translate(${left} ${top})` });
  const room = Math.max(3.5, 0.7 * Math.max(...across.ticks(6).map((tick) => label(tick)[1].length))) * unit;
  const most = clamp(Math.floor(width / room), 2, 8);
  for (const [at, text] of across.ticks(most + (across.ticks(most).length < 2)).map(label)) {
    add(frame, "text", { x: x(at), y: height + 1.1 * unit, "text-anchor": "middle" }, text);
  }
  for (const [at, text] of yTicks.map(label)) {
    add(frame, "text", { x: -0.35 * unit, y: y(at) + 0.3 * unit, "text-anchor": "end" }, text);
    if (grid) add(frame, "path", { class: "grid", d: `M0,${y(at)}H${width}` });
  }
  add(frame, "text", { x: width / 2, y: height + 2.2 * unit, "text-anchor": "middle" }, xName);
  const beside = `rotate(-90) translate(${-height / 2} ${-(0.5 * longest + 0.8) * unit})`;
  add(frame, "text", { transform: beside, "text-anchor": "middle" }, yName);
  const marks = add(frame, "svg", { width, height });
  add(frame, "rect", { class: "border", width, height });
  return { marks, x, y, left, top, width, height };
}

// ---- Functions of two inputs, given row by row on a square grid, from the bottom up. ----

function heatMap(canvas, side, colourAt) {
  canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  for (let i = 0; i < side * side; i++) {
    const flipped = (side - 1 - Math.floor(i / side)) * side + (i % side);
    image.data.set([...colourAt(i), 255], 4 * flipped);
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// The line on which the function is zero, by marching squares, in a box of this size.
function zeroLine(values, side, size) {
  const pieces = [];
  const cell = size / (side - 1);
  for (let row = 0; row < side - 1; row++) {
    for (let column = 0; column < side - 1; column++) {
      const corners = [[column, row], [column + 1, row], [column + 1, row + 1], [column, row + 1]];
      const crossings = corners.flatMap(([x0, y0], i) => {
        const [x1, y1] = corners[(i + 1) % 4];
        const [a, b] = [values[y0 * side + x0], values[y1 * side + x1]];
        const t = a / (a - b);
        return a > 0 === b > 0 ? [] : [[(x0 + t * (x1 - x0)) * cell, size - (y0 + t * (y1 - y0)) * cell]];
      });
      while (crossings.length) pieces.push(line(crossings.splice(0, 2)));
    }
  }
  return pieces.join("");
}
