// The network of one run: a tile for each neuron with its response, and a line for each weight.

// Draws into `host`, and returns the function that shows a frame. `choose` is told of the neuron
// that is pointed at, and `tell` of a weight.
function networkPanel(host, run, { choose, tell }) {
  if (!run.neurons.length) return parameterPanel(host, run);
  const { size, centres, width, height } = layOut(host, run);
  const sheet = add(host, "div", { class: "sheet", style: `width:${width}px; height:${height}px` });
  const svg = add(sheet, "svg", { width, height, "aria-hidden": true });
  run.columns.forEach(({ title, kind, more }, column) => {
    const [x, bottom] = centres.findLast((_, i) => run.neurons[i].column === column);
    const text = (y, words, style) => add(svg, "text", { x, y, "text-anchor": "middle", class: style }, words);
    const letters = Math.floor(width / run.columns.length / (0.42 * em()));
    text(0.9 * em(), title.length > letters ? title.replace("layer ", "").replace("inputs", "in").slice(0, letters) : title, "heading");
    if (letters > 2) text(1.9 * em(), shortened(kind, letters), "");
    if (more) text(bottom + size / 2 + em(), `+${more}`, "");
  });

  const lines = run.synapses.map(([source, target], i) => {
    const [from, to] = [run.neurons[source].column, run.neurons[target].column];
    const d = synapsePath(centres[source], centres[target], size / 2, to - from);
    const group = add(svg, "g", { class: to > from ? "synapse" : "synapse delayed" });
    add(group, "path", { d, class: "reach" });
    group.addEventListener("pointerenter", () => tell(i));
    group.addEventListener("pointerleave", () => tell(null));
    return add(group, "path", { d });
  });
  const tiles = run.neurons.map(({ name, column, labelled }, i) => {
    const [x, y] = centres[i];
    const tile = add(sheet, "canvas", { class: "neuron" });
    place(tile, x - size / 2, y - size / 2, size, size);
    tile.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && choose(i, false));
    tile.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(null, false));
    tile.addEventListener("click", () => choose(i, true));
    const letters = Math.floor((x - size / 2 - 4) / (0.45 * em()));
    if (column === 0 && letters >= 2) {
      add(svg, "text", { x: x - size / 2 - 4, y: y + 0.3 * em(), "text-anchor": "end", class: "name" }, shortened(name, letters));
    } else if (labelled && size > 1.5 * em()) {
      add(svg, "text", { x, y: y + size / 2 + 0.85 * em(), "text-anchor": "middle", class: "name" }, shortened(name, 9));
    }
    return tile;
  });

  return (frame, { chosen, quantity }) => {
    const numbers = run.tracks[quantity][frame];
    // Weights keep one scale, so that they are seen to grow. Gradients shrink by orders of magnitude.
    const top = largest(numbers) || 1;
    const strength = (x) => (quantity === "weights" ? x / (x + 2) : Math.sqrt(x / top));
    const boldest = clamp(size, 1.4 * em(), 2.8 * em()) * (lines.length > 150 ? 0.13 : 0.17);
    lines.forEach((path, i) => {
      const x = numbers[i];
      const overflowed = Math.abs(x) === Infinity;
      const share = overflowed ? 1 : strength(Math.abs(x)) || 0;
      const colour = overflowed ? css(NOT_FINITE) : x ? css(x > 0 ? ORANGE : BLUE) : "#aab";
      set(path, { stroke: colour, "stroke-width": 0.4 + boldest * share, "stroke-opacity": 0.25 + 0.75 * share });
      path.classList.toggle("overflowed", overflowed);
      path.classList.toggle("dim", chosen !== null && !run.synapses[i].includes(chosen));
    });
    tiles.forEach((tile, i) => {
      const response = run.tracks.responses[frame][i];
      if (response) paintResponse(tile, response, run, i);
      tile.classList.toggle("chosen", i === chosen);
    });
  };
}

const shortened = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

function layOut(host, { columns, neurons }) {
  const unit = em();
  const counts = columns.map((_, column) => neurons.filter((neuron) => neuron.column === column).length);
  const [header, tallest] = [2.3 * unit, Math.max(...counts)];
  const footer = columns.some(({ more }) => more) || neurons.some(({ labelled }) => labelled) ? 1.2 * unit : 0.2 * unit;
  const [width, height] = [host.clientWidth, host.clientHeight]; // the network is always whole
  const [across, room] = [width / columns.length, height - header - footer];
  const size = Math.max(Math.floor(Math.min((0.86 * room) / tallest, 0.48 * across, 4.5 * unit)), 3);
  const seen = counts.map(() => 0);
  const centres = neurons.map(({ column }) => {
    const pitch = Math.min(room / counts[column], 2 * size + unit);
    return [across * (column + 0.5), header + room / 2 + pitch * (seen[column]++ - (counts[column] - 1) / 2)];
  });
  return { size, centres, width, height };
}

// To the next column it is an S. Past a column it bows out, and backwards it loops over the top.
function synapsePath([x0, y0], [x1, y1], radius, span) {
  const [start, end] = [x0 + radius, x1 - radius];
  const reach = span > 0 ? (end - start) / 2 : 2.2 * radius;
  const lift = span === 1 ? 0 : span > 1 && y0 > y1 ? 2.2 * radius : -2.2 * radius;
  return `M${start},${y0}C${start + reach},${y0 + lift} ${end - reach},${y1 + lift} ${end},${y1}`;
}

// The response that fills a tile: ±1, or more if the neuron gives more, so a weak neuron looks weak.
// An input may have any size, and always fills it.
const fullResponse = (run, neuron, response) => Math.max(largest(response), run.neurons[neuron].column ? 1 : 0) || 1;

function paintResponse(canvas, response, run, neuron) {
  const { inputs, sides } = run.view;
  const top = fullResponse(run, neuron, response);
  if (inputs === 2) {
    // An input that stays far from zero, as a year does, is palest where it is nearest to zero.
    const [low, high] = extent(response);
    const base = run.neurons[neuron].column === 0 && low < high ? clamp(0, low, high) : 0;
    return heatMap(canvas, sides[1], (i) => vivid((response[i] - base) / (top - Math.abs(base))));
  }
  // Over one input it is a graph, and over some rows of the data a bar for each.
  const side = (canvas.width = canvas.height = 80);
  const pen = canvas.getContext("2d");
  const step = side / response.length;
  const height = (x) => side * (0.5 - (0.45 * x) / top);
  response.forEach((x, i) => {
    pen.fillStyle = css(signed(Math.sign(x) * (inputs ? 0.55 : 1)));
    if (Number.isNaN(x)) pen.fillRect(i * step, 0, step, side);
    else pen.fillRect(i * step, side / 2, step, height(x) - side / 2);
  });
  pen.fillStyle = "#9aa3af";
  pen.fillRect(0, side / 2 - 0.5, side, 1);
  pen.lineWidth = 3;
  if (inputs) pen.stroke(new Path2D(line([...response].map((x, i) => [(i + 0.5) * step, height(x)]))));
}

// A model without layers: its few parameters, or else its outline.
function parameterPanel(host, { listed, outline, tracks }) {
  if (!listed.length) return add(host, "pre", {}, outline), () => {};
  const table = add(host, "table");
  const row = (tag, words) => {
    const tr = add(table, "tr");
    return words.map((word) => add(tr, tag, {}, word));
  };
  row("th", ["parameter", "value", "gradient"]);
  const cells = listed.map((name) => row("td", [name, "", ""]));
  return (frame) =>
    cells.forEach(([, value, gradient], i) => {
      value.textContent = known(tracks.weights[frame][i], 5);
      gradient.textContent = known(tracks.gradients[frame][i]);
    });
}

const known = (x, digits) => (Number.isNaN(x) ? "none" : Number.isFinite(x) ? format(x, digits) : "not finite");

// ---- The same in words ----

function describeSynapse({ neurons, synapses, tracks }, frame, i) {
  const [source, target] = synapses[i].map((neuron) => neurons[neuron].name);
  return `${source} → ${target}: weight ${known(tracks.weights[frame][i])}, gradient ${known(tracks.gradients[frame][i])}`;
}

function describeNeuron({ neurons, synapses, columns, tracks }, frame, neuron, quantity) {
  const { name, column, kind = columns[column].kind } = neurons[neuron];
  const incoming = range(synapses.length).filter((i) => synapses[i][1] === neuron);
  const from = (i) => neurons[synapses[i][0]].name;
  const bias = tracks.biases[frame][neuron];
  if (!incoming.length && Number.isNaN(bias)) return name;
  if (quantity === "gradients") {
    return `The gradients of the weights into ${name}: ${incoming.map((i) => `${known(tracks.gradients[frame][i])} from ${from(i)}`).join(", ")}`;
  }
  if ([bias, ...incoming.map((i) => tracks.weights[frame][i])].some((x) => Math.abs(x) === Infinity)) {
    return `${name} has weights that are not finite.`;
  }
  const terms = incoming.map((i) => `${format(tracks.weights[frame][i])}·${from(i)}`);
  if (columns[column - 1].more) terms.push("…");
  if (!Number.isNaN(bias)) terms.push(format(bias));
  const sum = terms.join(" + ").replaceAll("+ −", "− ");
  return !kind ? `${name} = ${sum}` : /^\w+$/.test(kind) ? `${name} = ${kind}(${sum})` : `${name}: ${sum}, then ${kind}`;
}
