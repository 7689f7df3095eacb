// The graph that Graphviz laid out, with cells whose text and colour change from step to step.

let [cells, sheets] = [new Map(), new Map()]; // for single numbers, and for arrays
let places = {}; // the name, shape and layout of each array
let shown = {}; // what each cell holds now: [text, fill, which array]

function mountPicture(source) {
  stage.innerHTML = source;
  const svg = stage.firstElementChild;
  // Graphviz gives a table cell an id only if it is a link. Keep the ids and drop the links.
  for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  for (const title of svg.querySelectorAll("title")) title.remove();
  for (const lane of svg.querySelectorAll('[id$="-lane"]')) lane.classList.add("lane");
  for (const node of svg.querySelectorAll(".node:not(.lane)")) {
    node.querySelector("path, polygon").classList.add("outline");
  }
  [cells, sheets] = [new Map(), new Map()];
  for (const group of svg.querySelectorAll('[id^="a_"][id*="-"]')) {
    const [, id, isGrid] = group.id.match(/^a_(.*?)(-grid)?$/);
    const [shape, text] = [group.querySelector("path, polygon"), group.querySelector("text")];
    const area = areaOf(shape);
    if (isGrid) sheets.set(id, new Sheet(group, area, places[id], id.endsWith("-grad")));
    else cells.set(id, { group, shape, text });
    text?.setAttribute("x", area.x + area.width / 2);
    text?.setAttribute("text-anchor", "middle");
  }
}

// From the coordinates, since a frame that is not displayed cannot be measured.
function areaOf(shape) {
  const coordinates = (shape.getAttribute("d") ?? shape.getAttribute("points")).match(/-?[\d.]+/g);
  const [xs, ys] = [0, 1].map((axis) => coordinates.filter((_, at) => at % 2 === axis));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

// "left:right" is a blend, for an array with both signs.
function paint(fill) {
  if (!fill?.includes(":")) return fill ?? "transparent";
  const id = `blend${fill.replace(/\W/g, "")}`;
  if (!byId(id)) {
    const stops = fill.split(":").map((color, at) => `<stop offset="${at}" stop-color="${color}"/>`);
    stage.firstElementChild.insertAdjacentHTML("beforeend", `<linearGradient id="${id}">${stops.join("")}</linearGradient>`);
  }
  return `url(#${id})`;
}

// The cells in `changed` are set in bold, and a question mark stands for what is `asked`.
function paintPicture(state, changed, lit, asked) {
  shown = state;
  for (const [id, [content, fill, array]] of Object.entries(state)) {
    const isAsked = id === asked?.place;
    sheets.get(id)?.paint(arrays[array], array === null ? fill : null, isAsked ? asked.index : null);
    sheets.get(id)?.content.parentNode.classList.toggle("changed", isAsked || id in changed);
    if (!cells.has(id)) continue;
    const { group, shape, text } = cells.get(id);
    text.textContent = isAsked ? (content && !sheets.has(id) ? `${content} + ?` : "?") : content;
    shape.setAttribute("fill", paint(fill));
    group.classList.toggle("changed", id in changed);
  }
  for (const element of stage.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const id of lit) {
    for (const part of [id, `${id}-start`, `${id}-lane`]) byId(part)?.classList.add("lit");
  }
}
