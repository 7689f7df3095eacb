// The quiz: a step with a question stays closed until it is answered.

const solved = new Map(); // for each step that is done: was it right at the first try?
const missed = new Set();

const isOpen = (index) => byId("quiz").checked && "question" in steps[index] && !solved.has(index);

function furthest() {
  const open = steps.findIndex((_, index) => isOpen(index));
  return open < 0 ? steps.length - 1 : open;
}

// A decimal or a fraction, with any dash for a minus sign. Null if it is neither.
function readNumber(text) {
  const clean = text.normalize("NFKC").toLowerCase().replace(/\s/g, "").replace(/[−\p{Pd}]/gu, "-");
  if (clean === "nan") return NaN;
  const parts = clean.replaceAll(",", ".").replace(/∞|inf(inity)?/, "Infinity").split(/[/⁄]/);
  if (parts.length > 2 || parts.some((part) => part === "" || isNaN(part))) return null;
  return parts[0] / (parts[1] ?? 1);
}

function check() {
  const { answer, asShown, tolerance } = steps[bar.index].question;
  const [given, wanted] = [readNumber(byId("answer").value), readNumber(answer)];
  const isNear = (x, within) => given !== null && Math.abs(given - x) <= within;
  const rounded = readNumber(asShown);
  const isAsShown = Number.isFinite(rounded) && isNear(rounded, 0.01 * Math.abs(rounded));
  if (Object.is(given, wanted) || isNear(wanted, tolerance) || isAsShown) {
    return finish(!missed.has(bar.index), "✓ Right.");
  }
  if (given !== null) missed.add(bar.index);
  byId("verdict").textContent = given === null ? "Type a number, such as -0.5 or 1/3." : "✗ Not yet. Try again.";
  byId("answer").select();
}

function finish(atFirstTry, verdict) {
  solved.set(bar.index, atFirstTry);
  bar.jump(bar.index);
  byId("verdict").textContent = verdict;
  byId("next").focus({ preventScroll: true });
}

function forgetAnswers() {
  solved.clear();
  missed.clear();
}

// A page of its own keeps its place over a reload, unless its steps have changed since.
const storageKey = () => `${location.pathname} ${steps.map((step) => step.text).join()}`;

function remember() {
  const state = { index: bar.index, quiz: byId("quiz").checked, solved: [...solved], missed: [...missed] };
  sessionStorage.setItem(storageKey(), JSON.stringify(state));
}

function recall() {
  const state = JSON.parse(sessionStorage.getItem(storageKey()));
  if (!state || performance.getEntriesByType("navigation")[0]?.type === "navigate") return;
  for (const [index, atFirstTry] of state.solved) solved.set(index, atFirstTry);
  for (const index of state.missed) missed.add(index);
  byId("quiz").checked = state.quiz;
  bar.jump(state.index);
}

function showQuiz(index) {
  const over = byId("quiz").checked && index === steps.length - 1;
  const right = [...solved.values()].filter(Boolean).length;
  const hadFocus = byId("panel").contains(document.activeElement);
  byId("verdict").textContent = over ? `${right} of ${solved.size} right at the first try.` : "";
  byId("again").hidden = !over;
  byId("ask").hidden = !isOpen(index);
  byId("answer").value = "";
  if (isOpen(index) && (parent === window || document.hasFocus())) byId("answer").focus({ preventScroll: true });
  else if (hadFocus) byId("next").focus({ preventScroll: true });
}

byId("check").addEventListener("click", check);
byId("reveal").addEventListener("click", () => finish(false, ""));
byId("quiz").addEventListener("change", () => bar.jump(bar.index));
byId("again").addEventListener("click", () => {
  forgetAnswers();
  bar.jump(Infinity);
});
onKeys(byId("answer"), {
  Enter: check,
  ArrowLeft: () => !byId("answer").value && bar.jump(bar.index - 1),
});
