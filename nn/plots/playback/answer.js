// What one run answers, beside the data; or, while a neuron is chosen, what that neuron does.
// Each panel draws into `host`, and returns the function that shows a frame.

const ANSWERS = {
  boundary: [planePanel, "Boundary"],
  surface: [planePanel, "Output"],
  curve: [curvePanel, "Fitted curve"],
  scatter: [scatterPanel, "Output against target"],
  confusion: [confusionPanel, "Confusion matrix"],
  none: [(host) => (add(host, "p", {}, "Too many classes to draw."), () => {}), ""],
};

// Classes differ in shape as well as in colour.
function marker(x, y, radius, shape) {
  const [corners, turn] = [[12, 0], [4, 0.5], [3, 0], [4, 0]][shape % 4];
  const reach = radius * (corners > 4 ? 1 : 1.3);
  const angles = range(corners).map((i) => (2 * Math.PI * (i + turn)) / corners);
  return `${line(angles.map((angle) => [x + reach * Math.sin(angle), y - reach * Math.cos(angle)]))}Z`;
}

// What the colours stand for: classes, outputs, or the least and the greatest target.
function colourKey(host, { kind, classes, targets, series }) {
  const names = kind === "boundary" ? classes : kind === "surface" ? extent(targets[0]).map((x) => format(x)) : kind === "curve" || kind === "scatter" ? series : [];
  names.forEach((name, k) => {
    const d = marker(6, 6, 4, kind === "surface" ? 0 : k);
    const entry = add(host, "span");
    add(add(entry, "svg", { viewBox: "0 0 12 12" }), "path", { d, fill: css(CLASS_COLOURS[k]) });
    entry.append(name);
  });
}

const markerSize = ({ width }, count) => clamp(width / (4.5 * Math.sqrt(count)), 2.2, 0.42 * em());

function planePanel(host, run) {
  const { kind, limits, names, points, labels, targets, sides } = run.view;
  const picture = add(host, "div", { class: "heat" });
  const canvas = add(picture, "canvas");
  const scales = limits.map((ends) => linearScale(...ends));
  const plot = axes(host, ...scales, { xName: names[0], yName: names[1], square: true, grid: false });
  place(picture, plot.left, plot.top, plot.width, plot.height);
  const contour = add(plot.marks, "path", { class: "boundary" });
  const [low, high] = kind === "surface" ? extent(targets[0]) : [];
  const onScale = (x) => vivid((2 * (x - low)) / (high - low || 1) - 1);
  const radius = markerSize(plot, points[0].length);
  points[0].forEach((x, i) => {
    const d = marker(plot.x(x), plot.y(points[1][i]), radius, labels?.[i] ?? 0);
    const fill = css(labels ? CLASS_COLOURS[labels[i]] : onScale(targets[0][i]));
    add(plot.marks, "path", { d, fill, class: labels ? "point" : "point ringed" });
  });

  function classColour(leads, i) {
    const scores = leads.length === 1 ? [-leads[0][i], leads[0][i]] : leads.map((lead) => lead[i]);
    const lead = Math.max(...scores);
    if (Number.isNaN(lead)) return NOT_FINITE;
    return paler(CLASS_COLOURS[scores.indexOf(lead)], 0.08 + 0.42 * Math.tanh(Math.abs(lead)));
  }

  return (frame, { chosen }) => {
    const [answers, response] = [run.tracks.answers[frame], run.tracks.responses[frame][chosen]];
    if (response) paintResponse(canvas, response, run, chosen);
    else heatMap(canvas, sides[0], (i) => (labels ? classColour(answers, i) : onScale(answers[0][i])));
    // The outermost pixels' centres, and not their edges, are at the limits.
    const half = plot.width / (canvas.width - 1) / 2;
    place(canvas, -half, -half, plot.width + 2 * half, plot.width + 2 * half);
    const leads = labels && !response ? answers : [];
    set(contour, { d: leads.map((lead) => zeroLine(lead, sides[0], plot.width)).join("") });
  };
}

function curvePanel(host, run) {
  const { limits, names, points, targets, probability, classes } = run.view;
  const across = linearScale(...limits[0]);
  const yName = !probability ? "" : targets.length > 1 ? "probability" : `P(class ${classes[1]})`;
  const plot = axes(host, across, linearScale(...extent(targets.flat()), 0.15), { xName: names[0], yName });
  const radius = markerSize(plot, 8 * points[0].length);
  targets.forEach((column, k) => {
    const d = column.map((y, i) => marker(plot.x(points[0][i]), plot.y(y), radius, k)).join("");
    add(plot.marks, "path", { d, fill: css(paler(CLASS_COLOURS[k], 0.7)), class: "point" });
  });
  const stroke = (k) => (targets.length > 1 ? css(CLASS_COLOURS[k]) : run.colour);
  const curves = targets.map((_, k) => add(plot.marks, "path", { class: "fit", stroke: stroke(k) }));

  return (frame) => curves.forEach((curve, k) => set(curve, { d: graph(plot, run.tracks.answers[frame][k]) }));
}

const graph = (plot, values) => line([...values].map((y, i) => [(plot.width * i) / (values.length - 1), plot.y(y)]));

// The chosen neuron's tile, large and with axes, over the answer. The plane shows it by itself.
function neuronPanel(host, run) {
  const { inputs, limits, names, sampleLabels: labels } = run.view;
  const cover = add(host, "div", { class: "layer cover" });
  return (frame, { chosen }) => {
    const response = inputs < 2 && run.tracks.responses[frame][chosen];
    cover.replaceChildren();
    cover.hidden = !response;
    if (!response) return;
    const top = fullResponse(run, chosen, response);
    const up = linearScale(-top, top, 0.04);
    if (inputs) {
      const plot = axes(cover, linearScale(...limits[0]), up, { xName: names[0] });
      return add(plot.marks, "path", { class: "fit", stroke: "#1b2430", d: graph(plot, response) });
    }
    const groups = [...new Set(labels ?? [])].map((k) => [labels.indexOf(k), labels.lastIndexOf(k) + 1, run.view.classes[k] ?? `${k}`]);
    const ticks = () => groups.map(([from, to, name]) => [(from + to) / 2, name]).filter((_, i) => i % Math.ceil(groups.length / 10) === 0);
    const plot = axes(cover, { share: (i) => i / response.length, ticks }, up, { xName: barsName(run) });
    for (const [from] of groups.slice(1)) add(plot.marks, "path", { class: "cursor", d: `M${plot.x(from)},0V${plot.height}` });
    response.forEach((x, i) => {
      const [from, to] = Number.isNaN(x) ? [0, plot.height] : [plot.y(0), plot.y(x)];
      add(plot.marks, "path", { class: "bar", d: `M${plot.x(i + 0.1)},${from}V${to}H${plot.x(i + 0.9)}V${from}Z`, fill: css(signed(Math.sign(x))) });
    });
  };
}

const barsName = ({ view, tracks }) => `${tracks.responses[0][0].length} rows, by ${view.sampleLabels ? "class" : "rising target"}`;

function scatterPanel(host, { view: { targets }, tracks }) {
  const scale = linearScale(...extent(targets.flat()), 0.12);
  const plot = axes(host, scale, scale, { xName: "target", yName: "output", square: true });
  add(plot.marks, "path", { class: "cursor", d: `M0,${plot.height}L${plot.width},0` });
  const clouds = targets.map((_, k) => add(plot.marks, "path", { opacity: 0.65, fill: css(CLASS_COLOURS[k]) }));
  const radius = markerSize(plot, 2 * targets[0].length);
  // An output far off stays in sight, at the edge.
  const height = (output) => clamp(plot.y(output), 0, plot.height);
  return (frame) =>
    clouds.forEach((cloud, k) => {
      const outputs = tracks.answers[frame][k];
      const marks = targets[k].map((y, i) => (isNaN(outputs[i]) ? "" : marker(plot.x(y), height(outputs[i]), radius, k)));
      set(cloud, { d: marks.join("") });
    });
}

function confusionPanel(host, { view: { classes }, tracks, colour }) {
  const count = classes.length;
  const scale = (share) => ({ share, ticks: () => classes.map((name, k) => [k + 0.5, name]) });
  const [across, down] = [scale((k) => k / count), scale((k) => 1 - k / count)];
  const plot = axes(host, across, down, { xName: "predicted", yName: "true class", square: true, grid: false });
  const side = plot.width / count;
  return (frame) => {
    plot.marks.replaceChildren();
    tracks.answers[frame].forEach((row, truth) => {
      const total = row.reduce((a, b) => a + b) || 1;
      row.forEach((rows, guess) => {
        const [x, y] = [guess * side, truth * side];
        add(plot.marks, "rect", { x, y, width: side, height: side, fill: colour, opacity: (0.55 * rows) / total });
        const size = Math.min(em(), (1.5 * side) / Math.max(String(rows).length, 2));
        const where = { x: x + side / 2, y: y + (side + 0.7 * size) / 2, "text-anchor": "middle" };
        add(plot.marks, "text", { ...where, class: "heading", style: `font-size:${size}px` }, rows || "");
      });
    });
  };
}
