// Plays steps that were worked out in Python. Each one lists the cells it changes and what is lit.
"use strict";

const byId = (id) => document.getElementById(id);
const steps = JSON.parse(byId("steps").textContent);
const svg = document.querySelector("svg");
const PACE = 1400; // milliseconds a step while playing

const solved = new Map(); // for each quiz step that is done: was it right at the first try?
const missed = new Set();
let current = 0;
let timer = null;

// ---- The picture ----

// Graphviz gives a table cell an id only if it is a link. Keep the ids and drop the links.
for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
for (const title of svg.querySelectorAll("title")) title.remove();
for (const lane of svg.querySelectorAll('[id$="-lane"]')) lane.classList.add("lane");
for (const node of svg.querySelectorAll(".node:not(.lane)")) {
  node.querySelector("path, polygon").classList.add("outline");
}

const cells = new Map(Object.keys(steps[0].changes).map((id) => [id, prepareCell(id)]));

function prepareCell(id) {
  const group = byId(`a_${id}`);
  const shape = group.querySelector("path, polygon");
  const text = group.querySelector("text");
  // From the coordinates, since a frame that is scrolled out of view cannot be measured.
  const outline = shape.getAttribute("d") ?? shape.getAttribute("points");
  const xs = outline.match(/-?[\d.]+(?=,)/g).map(Number);
  text.setAttribute("x", (Math.min(...xs) + Math.max(...xs)) / 2);
  text.setAttribute("text-anchor", "middle");
  return { group, shape, text };
}

// "left:right" is a blend, for an array with both signs.
function paint(fill) {
  if (!fill?.includes(":")) return fill ?? "none";
  const id = `blend${fill.replace(/\W/g, "")}`;
  if (!byId(id)) {
    const stops = fill.split(":").map((color, at) => `<stop offset="${at}" stop-color="${color}"/>`);
    svg.insertAdjacentHTML("beforeend", `<linearGradient id="${id}">${stops.join("")}</linearGradient>`);
  }
  return `url(#${id})`;
}

function drawGraph(step, asking) {
  const state = Object.assign({}, ...steps.slice(0, current + !asking).map((s) => s.changes));
  for (const [id, { group, shape, text }] of cells) {
    const changed = current > 0 && id in step.changes;
    const [content, fill] = state[id];
    const wanted = asking && changed && id.endsWith("-grad");
    text.textContent = wanted ? (content ? `${content} + ?` : "?") : content;
    shape.setAttribute("fill", paint(fill));
    group.classList.toggle("changed", changed);
  }
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const id of step.lit) {
    for (const part of [id, `${id}-start`, `${id}-lane`]) byId(part)?.classList.add("lit");
  }
  if (step.lit.length) bringIntoView(byId(step.lit[0]));
}

// Moves the stage alone: scrollIntoView would also move the notebook around it.
function bringIntoView(element) {
  const stage = byId("stage");
  const [box, view] = [element.getBoundingClientRect(), stage.getBoundingClientRect()];
  const offset = (low, high) =>
    box[low] >= view[low] && box[high] <= view[high]
      ? 0
      : (box[low] + box[high] - view[low] - view[high]) / 2;
  stage.scrollBy({ left: offset("left", "right"), top: offset("top", "bottom"), behavior: "smooth" });
}

// ---- Moving between steps ----

const isOpen = (index) => byId("quiz").checked && "question" in steps[index] && !solved.has(index);

function furthest() {
  const open = steps.findIndex((_, index) => isOpen(index));
  return open < 0 ? steps.length - 1 : open;
}

function go(index, verdict = "") {
  current = Math.max(0, Math.min(index, furthest()));
  const step = steps[current];
  const asking = isOpen(current);
  drawGraph(step, asking);
  document.body.classList.toggle("backward", !["inputs", "forward"].includes(step.phase));
  byId("title").textContent = step.title;
  byId("text").textContent = asking ? step.question.prompt : step.text;
  byId("count").textContent = `${current + 1} / ${steps.length}`;
  byId("slider").value = current;
  byId("verdict").textContent = verdict || (step.phase === "result" ? score() : "");
  byId("first").disabled = byId("back").disabled = current === 0;
  byId("next").disabled = byId("last").disabled = current === furthest();
  byId("ask").hidden = !asking;
  byId("answer").value = "";
  if (asking && document.hasFocus()) byId("answer").focus({ preventScroll: true });
  if (current === furthest()) pause();
}

function jump(index) {
  pause();
  go(index);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function togglePlay() {
  if (timer !== null) return pause();
  if (current === steps.length - 1) go(0);
  if (current === furthest()) return;
  timer = setInterval(() => go(current + 1), PACE);
  byId("play").textContent = "Pause";
  go(current + 1);
}

// ---- The quiz ----

// A decimal or a fraction, with either kind of minus sign. Null if it is neither.
function readNumber(text) {
  const clean = text.toLowerCase().replace(/\s/g, "").replaceAll("−", "-").replaceAll(",", ".");
  if (clean === "nan") return NaN;
  const parts = clean.replace(/∞|inf(inity)?/, "Infinity").split("/");
  if (parts.length > 2 || parts.some((part) => part === "" || isNaN(part))) return null;
  return parts[0] / (parts[1] ?? 1);
}

function isRight(text, { answer, tolerance }) {
  if (Array.isArray(answer)) return /\d/.test(text) ? `${text.match(/\d+/g)}` === `${answer}` : null;
  const [given, wanted] = [readNumber(text), readNumber(answer)];
  return given === null ? null : Object.is(given, wanted) || Math.abs(given - wanted) <= tolerance;
}

function check() {
  const { question } = steps[current];
  const right = isRight(byId("answer").value, question);
  if (right) return finish(!missed.has(current), "✓ Right.");
  const example = Array.isArray(question.answer) ? "a shape, such as 3×2" : "a number, such as -0.5 or 1/3";
  byId("verdict").textContent = right === null ? `Type ${example}.` : "✗ Not yet. Try again.";
  if (right === false) missed.add(current);
  byId("answer").select();
}

function finish(atFirstTry, verdict) {
  solved.set(current, atFirstTry);
  go(current, verdict);
  byId("next").focus({ preventScroll: true });
}

function score() {
  const right = [...solved.values()].filter(Boolean).length;
  return byId("quiz").checked ? `${right} of ${solved.size} right at the first try.` : "";
}

// ---- Controls ----

const actions = {
  first: () => jump(0),
  back: () => jump(current - 1),
  next: () => jump(current + 1),
  last: () => jump(steps.length),
  play: togglePlay,
  check,
  reveal: () => finish(false, ""),
};
const keys = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last", " ": "play" };

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("slider").max = steps.length - 1;
byId("slider").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("quiz").addEventListener("change", () => jump(current));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  let action = keys[key];
  if (target === byId("answer")) {
    action = key === "Enter" ? "check" : key === "ArrowLeft" && !target.value ? "back" : undefined;
  } else if (key === " " && target.matches("button, [type=checkbox]")) {
    return; // the space bar presses the control that has the focus
  }
  if (action === undefined) return;
  event.preventDefault();
  actions[action]();
});

go(0);
