// The page around the stepper's player. It computes nothing: every number comes from the worker.
import { fit, inputRow } from "./inputs.js";
import { question, readLink, readNumber, writeLink } from "./link.js";

const byId = (id) => document.getElementById(id);
const rows = new Map(); // by name, for the inputs of the expression that is shown

let state; // as link.js reads and writes it
let worker = null;
let [isBusy, isStale, needsPlayer] = [false, false, true];
let stepsAsked = 0;
let undo = []; // the values before each gradient step
let lastStep = 0;
let linkTimer;

// ---- Asking the engine, one question at a time. Changes that come meanwhile make one more. ----

async function refresh() {
  isStale = true;
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  while (isStale || stepsAsked) {
    isStale = false;
    const asked = state;
    const rate = stepsAsked ? (stepsAsked--, state.rate) : null;
    const start = needsPlayer ? { step: state.step, quiz: state.quiz } : null;
    const answer = await ask({ expression: state.expression, inputs: Object.fromEntries(state.inputs), rate, start });
    if (asked === state) await show(answer, rate !== null && !isStale);
  }
  document.body.ariaBusy = isBusy = false;
  updateLink();
}

function ask(question) {
  worker ??= new Worker("worker.js", { type: "module" });
  return new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = () => resolve({ error: "the engine could not be loaded", failed: true });
    worker.postMessage(question);
  });
}

async function show(answer, hasStepped) {
  if (answer.failed) {
    worker.terminate(); // the next question starts a new one
    worker = null;
  }
  byId("loading").hidden = true;
  byId("problem").textContent = answer.error ?? "";
  byId("expression").ariaInvalid = "error" in answer;
  for (const part of document.querySelectorAll(".answer")) part.inert = "error" in answer;
  byId("functions").textContent = answer.functions ?? "";
  if ("error" in answer) return;

  if (`${[...rows.keys()]}` !== `${answer.inputs.map(({ name }) => name)}`) makeRows(answer.inputs);
  if (hasStepped && answer.inputs.some(({ name, value }) => state.inputs.get(name).value !== value)) {
    undo.push(structuredClone(state.inputs));
  }
  for (const row of answer.inputs) {
    const input = { value: row.value, ...state.inputs.get(row.name), reach: row.reach };
    if (hasStepped) input.value = row.value;
    state.inputs.set(row.name, input);
    rows.get(row.name).show(row, answer.height, input);
  }
  byId("result").textContent = answer.result;
  byId("note").textContent = answer.note;
  byId("undo").ariaDisabled = !undo.length;

  lastStep = answer.lastStep;
  if (answer.player) return byId("player").contentWindow.postMessage({ load: answer.player }, "*");
  needsPlayer = false;
  // A new frame, since loading another page into the old one would add a dead step to Back.
  const frame = Object.assign(byId("player").cloneNode(), { hidden: false, srcdoc: answer.page });
  await new Promise((resolve) => byId("player").replaceWith(Object.assign(frame, { onload: resolve })));
}

function makeRows(inputs) {
  rows.clear();
  byId("inputs").replaceChildren();
  for (const { name } of inputs) {
    const change = (changes) => (Object.assign(state.inputs.get(name), changes), refresh());
    rows.set(name, inputRow(byId("inputs"), name, change));
  }
}

// ---- The link ----

function open(hash) {
  state = readLink(hash);
  if (state.expression === null) state = readLink(byId("examples").options[1].value);
  byId("expression").value = state.expression;
  byId("rate").value = state.rate;
  fit(byId("rate"));
  document.body.classList.toggle("quiz", state.quiz);
  makeRows([]);
  [needsPlayer, stepsAsked, undo] = [true, 0, []];
  refresh();
}

// Inputs that the expression no longer has are remembered, but not shared.
const link = () => writeLink({ ...state, inputs: [...state.inputs].filter(([name, input]) => "value" in input && (!rows.size || rows.has(name))) });

function updateLink() {
  byId("share").textContent = "Copy link";
  clearTimeout(linkTimer);
  linkTimer = setTimeout(() => history.replaceState(null, "", link()), 200); // browsers ration these
}

async function share() {
  history.replaceState(null, "", link());
  clearTimeout(linkTimer);
  try {
    await navigator.clipboard.writeText(location.href);
    byId("share").textContent = "Copied";
  } catch {
    prompt("Copy this link:", location.href); // a page without https has no clipboard
  }
}

// ---- Controls ----

byId("expression").oninput = ({ target }) => {
  state.expression = target.value;
  byId("examples").selectedIndex = 0;
  [stepsAsked, undo] = [0, []];
  refresh();
};
byId("rate").oninput = ({ target }) => {
  const rate = readNumber(target.value);
  target.ariaInvalid = !(rate > 0);
  byId("note").textContent = question(target.value);
  fit(target);
  if (rate > 0) state.rate = rate;
  updateLink();
};
byId("descend").onclick = () => {
  if (readNumber(byId("rate").value) > 0) return stepsAsked++, isBusy || refresh();
  byId("note").textContent = question(byId("rate").value) || "The rate must be a positive number, such as 0.1.";
};
byId("undo").onclick = () => {
  for (const [name, { value, reach }] of undo.pop() ?? []) Object.assign(state.inputs.get(name), { value, reach });
  refresh();
};
byId("examples").onchange = ({ target }) => target.value && open(target.value);
byId("share").onclick = share;

addEventListener("hashchange", () => open(location.hash));
addEventListener("message", ({ source, data }) => {
  if (source !== byId("player").contentWindow || !("step" in data) || needsPlayer) return;
  Object.assign(state, { step: data.step === lastStep ? null : data.step, quiz: data.quiz });
  document.body.classList.toggle("quiz", data.quiz);
  updateLink();
});
open(location.hash);
