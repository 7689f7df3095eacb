// The graph that Graphviz laid out, with cells whose text and colour change from step to step.

let cells = new Map();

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
  cells = new Map([...svg.querySelectorAll('[id^="a_"][id*="-"]')].map((x) => [x.id.slice(2), prepareCell(x)]));
}

function prepareCell(group) {
  const shape = group.querySelector("path, polygon");
  const text = group.querySelector("text");
  // From the coordinates, since a frame that is not displayed cannot be measured.
  const outline = shape.getAttribute("d") ?? shape.getAttribute("points");
  const xs = outline.match(/-?[\d.]+(?=,)/g).map(Number);
  text?.setAttribute("x", (Math.min(...xs) + Math.max(...xs)) / 2);
  text?.setAttribute("text-anchor", "middle");
  return { group, shape, text };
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

// `state` has each cell's text and fill. Those in `changed` are set in bold.
function paintPicture(state, changed, lit) {
  for (const [id, [content, fill]] of Object.entries(state)) {
    const { group, shape, text } = cells.get(id);
    text.textContent = content;
    shape.setAttribute("fill", paint(fill));
    group.classList.toggle("changed", id in changed);
  }
  for (const element of stage.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const id of lit) {
    for (const part of [id, `${id}-start`, `${id}-lane`]) byId(part)?.classList.add("lit");
  }
}
