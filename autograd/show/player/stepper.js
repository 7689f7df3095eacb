// Plays steps that were worked out in Python. Each one lists the cells it changes and what is lit.

let steps = [];
const bar = timeline({ show, furthest, count: () => steps.length });

function load(data) {
  const atEnd = bar.index > 0 && bar.index === steps.length - 1;
  ({ steps, places, look } = data);
  arrays = data.arrays.map(unpack);
  mountPicture(data.svg);
  forgetAnswers();
  bar.jump(atEnd ? Infinity : bar.index);
}

function show(index) {
  const [step, asking] = [steps[index], isOpen(index)];
  const state = Object.assign({}, ...steps.slice(0, index + !asking).map((s) => s.changes));
  paintPicture(state, index > 0 ? step.changes : {}, step.lit, asking ? step.question : null);
  document.body.classList.toggle("backward", step.back);
  byId("title").textContent = step.title;
  byId("text").textContent = asking ? step.question.prompt : step.text;
  byId("text").classList.toggle("listing", ["inputs", "result"].includes(step.phase));
  showQuiz(index);
  showEntries();
  followStep();
  if (parent !== window) parent.postMessage({ step: index, quiz: byId("quiz").checked }, "*");
}

function followStep() {
  const { lit, near, phase } = steps[bar.index];
  const boxes = lit.map(byId).filter((element) => element.matches(".node"));
  // The text lists the inputs and the results, so there the first may stand for all.
  if (["inputs", "result"].includes(phase)) follow(boxes.slice(0, 1), boxes);
  else follow(boxes, near.map(byId));
}

// Only a page that wrote this one, as the playground does, may give it other steps.
window.addEventListener("message", ({ source, data }) => {
  if (location.href === "about:srcdoc" && source === parent && data?.load) load(data.load);
});
byId("quiz").checked = pageData.quiz;
bar.index = pageData.position;
load(pageData);
try {
  if (parent === window) {
    recall();
    window.addEventListener("pagehide", remember);
  }
} catch {} // where storage is forbidden
