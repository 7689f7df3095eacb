// Plays runs that were measured in Python, side by side along one slider of epochs.

const ENDINGS = {
  converged: "Converged", stalled: "Stalled", stopped: "Stopped", interrupted: "Interrupted", diverged: "Diverged",
};

function score({ tracks, hearsay }, frame) {
  const [loss, accuracy] = [tracks.loss[frame], tracks.accuracy[frame]];
  return [
    !Number.isNaN(loss) && `${hearsay ? "reported " : ""}loss ${known(loss)}`,
    !Number.isNaN(accuracy) && `${Math.floor(1000 * accuracy + 1e-3) / 10}% right`,
  ].filter(Boolean).join(" · ");
}

// What there is to say of a frame, while the slider is at `epoch`.
function news({ epochs, status, best, tracks }, frame, epoch) {
  const own = epochs[frame];
  const isLast = frame === epochs.length - 1;
  return [
    isLast && (status || own < epoch) && `${ENDINGS[status] ?? "Ended"} at epoch ${own}.`,
    !isLast && own < epoch && `At epoch ${own}, the nearest that was kept.`,
    own === best ? "The best epoch: fit returned these weights." : isLast && best && `fit went back to epoch ${best}.`,
    tracks.weights[frame]?.some((x) => Math.abs(x) === Infinity) && "Pink is not finite.",
  ].filter(Boolean).join(" ");
}

// How to read the networks. It is said once, under them all.
function hint(runs) {
  const run = runs.find((run) => run.neurons.length);
  if (!run) return "";
  const isAlike = runs.every(({ view }) => view.inputs === run.view.inputs && view.rows === run.view.rows);
  const over = isAlike && run.tracks.responses[0].length && [`for ${barsName(run)}`, "along the input", "over the plane"][run.view.inputs];
  return `${over ? `A tile is a neuron's value ${over}. ` : ""}Orange is positive, blue negative. Point at a tile or a line.`;
}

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
  card.querySelector("figure").hidden = run.view.kind === "none" && !run.neurons.length;
  part("score").title = `The loss is of ${run.trainingRows ? `the ${run.trainingRows} training` : `all ${run.view.rows}`} rows, and the share that is right of all ${run.view.rows}.`;
  colourKey(part("key"), run.view);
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
    // The caption keeps the height that it has now, so that the picture stays where it is drawn.
    part("title").textContent = answerTitle;
    const caption = card.querySelector("figcaption");
    caption.style.height = "";
    caption.style.height = `${caption.offsetHeight}px`;
    const tell = (index) => ((synapse = index), redraw());
    panels = [networkPanel(part("network"), run, { choose, tell }), answerPanel(part("answer"), run), neuronPanel(part("answer"), run)];
  }

  function show(frame, epoch) {
    const [chosen, quantity] = [pointed ?? pinned, byId("quantity").value];
    const response = run.tracks.responses[frame][chosen];
    const span = response && extent(response).map((x) => format(x, 2)).join(" to ");
    part("title").textContent = !response ? answerTitle : `${run.neurons[chosen].name}, ${response.some(Number.isFinite) ? `from ${span}` : "not finite"}`;
    part("key").style.visibility = response && run.view.inputs < 2 ? "hidden" : "";
    for (const panel of panels) panel(frame, { chosen, quantity });
    part("score").textContent = score(run, frame);
    const pointedAt = synapse !== null ? describeSynapse(run, frame, synapse) : chosen !== null && describeNeuron(run, frame, chosen, quantity);
    part("words").textContent = pointedAt || news(run, frame, epoch);
    part("words").classList.toggle("pointed", Boolean(pointedAt));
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

  const some = (key) => runs.some((run) => run[key]);
  const notes = [
    [...new Set(runs.map((run) => run.lossName))].filter(Boolean).join(", "),
    some("penalised") && "with the penalty",
    some("hearsay") && "as the loop reported it, perhaps before its step",
    runs.some((run) => run.curves.val_loss) && "dashed: validation",
    some("best") && "dotted: best epoch",
  ];
  byId("loss-note").textContent = byId("loss-note").title = notes.filter(Boolean).join("; ");
  if (some("hearsay")) byId("gradient-note").append(", as the loop left it");
  byId("hint").textContent = hint(runs);
  byId("runs").style.setProperty("--across", runs.length === 4 ? 2 : Math.min(runs.length, 3));
  byId("runs").className = runs.length > 3 ? "many" : "";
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
