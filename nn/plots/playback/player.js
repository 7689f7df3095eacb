// Plays runs that were measured in Python, side by side along one slider of epochs.

const HINT = "Orange is positive, blue negative. Point at a neuron or a line for its numbers.";
const ENDINGS = {
  converged: "Converged", stalled: "Stalled", stopped: "Stopped", interrupted: "Interrupted", diverged: "Diverged",
};

// A run's card: its network, its answer, and a line of text on what is pointed at.
function runCard(run, redraw) {
  const card = byId("runs").appendChild(byId("card").content.firstElementChild.cloneNode(true));
  const part = (name) => card.querySelector(`.${name}`);
  const [answerPanel, answerTitle] = ANSWERS[run.view.kind];
  let [pinned, pointed, synapse] = [null, null, null];
  let panels = [];
  card.style.setProperty("--run", run.colour);
  part("name").textContent = run.name;
  part("network").setAttribute("aria-label", `The network of ${run.name}. The up and down keys choose a neuron.`);
  card.querySelector("figure").hidden = run.view.kind === "none";
  planeKey(part("key"), run.view);
  card.classList.toggle("plain", !run.neurons.length);

  function choose(neuron, pin) {
    if (pin) pinned = neuron === pinned ? null : neuron;
    pointed = pin ? null : neuron;
    redraw();
  }
  const count = run.neurons.length;
  const move = (step) => count > 0 && choose(pinned === null ? (step > 0 ? 0 : count - 1) : (pinned + step + count) % count, true);
  onKeys(part("network"), {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Escape: () => pinned !== null && choose(null, true),
  });

  function build() {
    for (const name of ["network", "answer"]) part(name).replaceChildren();
    const tell = (index) => ((synapse = index), redraw());
    panels = [networkPanel(part("network"), run, { choose, tell }), answerPanel(part("answer"), run)];
  }

  function show(frame, epoch) {
    const [chosen, quantity] = [pointed ?? pinned, byId("quantity").value];
    for (const panel of panels) panel(frame, { chosen, quantity });
    const [own, accuracy] = [run.epochs[frame], run.tracks.accuracy[frame]];
    const hasEnded = frame === run.epochs.length - 1 && (run.status || own < epoch);
    part("score").textContent = [
      !Number.isNaN(run.tracks.loss[frame]) && `loss ${format(run.tracks.loss[frame])}`,
      !Number.isNaN(accuracy) && `${Math.floor(1000 * accuracy + 1e-3) / 10}% right`,
    ].filter(Boolean).join(" · ");
    const response = run.view.inputs > 0 && run.tracks.responses[frame][chosen];
    const span = response && extent(response).map((x) => format(x, 2)).join(" to ");
    part("title").textContent = response ? `${run.neurons[chosen].name}, from ${span}` : answerTitle;
    part("words").classList.toggle("hint", synapse === null && chosen === null && !hasEnded);
    part("words").textContent =
      synapse !== null ? describeSynapse(run, frame, synapse)
      : chosen !== null ? describeNeuron(run, frame, chosen, quantity)
      : hasEnded ? `${ENDINGS[run.status] ?? "Ended"} at epoch ${own}.`
      : own < epoch ? `At epoch ${own}, the nearest that was kept.`
      : count && !card.previousSibling ? HINT : "";
  }
  return { build, show };
}

function start(runs) {
  const stops = [...new Set(runs.flatMap((run) => run.epochs))].sort((a, b) => a - b);
  const cards = runs.map((run) => runCard(run, () => show(bar.index)));
  let charts = [];

  function show(index) {
    const epoch = stops[index];
    const frames = runs.map((run) => run.epochs.findLastIndex((own) => own <= epoch));
    cards.forEach((card, i) => card.show(frames[i], epoch));
    for (const chart of charts) chart(epoch, frames);
    byId("slider").setAttribute("aria-valuetext", `epoch ${epoch}`);
  }

  const bar = timeline({
    show,
    count: () => stops.length,
    label: (index) => `epoch ${stops[index].toLocaleString("en")}`,
    pace: clamp(12_000 / stops.length, 60, 400),
  });

  function seek(epoch) {
    const distances = stops.map((stop) => Math.abs(stop - epoch));
    bar.jump(distances.indexOf(Math.min(...distances)));
  }

  function build() {
    for (const id of ["loss", "gradients"]) byId(id).replaceChildren();
    for (const card of cards) card.build();
    const logEpochs = byId("log").checked;
    charts = [lossChart(byId("loss"), runs, { logEpochs, seek }), gradientChart(byId("gradients"), runs)];
    show(bar.index);
  }

  const lossNames = [...new Set(runs.map((run) => run.lossName))].filter(Boolean).join(", ");
  const notes = [lossNames, runs.some((run) => run.curves.val_loss) && "dashed: validation"];
  byId("loss-note").textContent = notes.filter(Boolean).join("; ");
  byId("runs").style.setProperty("--across", runs.length === 4 ? 2 : Math.min(runs.length, 3));
  byId("count").style.minWidth = `${3.4 + 0.56 * stops.at(-1).toLocaleString("en").length}em`;
  byId("lines").hidden = runs.every((run) => !run.synapses.length);
  byId("quantity").addEventListener("change", () => show(bar.index));
  byId("log").checked = stops.at(-1) > (runs.length > 1 ? 100 : 1000); // or the early epochs would be lost
  byId("log").addEventListener("change", build);
  build();
  bar.jump(0);
  new ResizeObserver(build).observe(byId("runs"));
  document.body.classList.add("ready");
}

Promise.all(pageData.map(unpackRun)).then(start);
