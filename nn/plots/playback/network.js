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
    text(0.9 * em(), title.length > letters ? title.replace("layer ", "") : title, "heading");
    text(1.9 * em(), shortened(kind, letters), "");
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
    const boldest = clamp(size, 2 * em(), 2.8 * em()) * (lines.length > 150 ? 0.13 : 0.17);
    lines.forEach((path, i) => {
      const share = strength(Math.abs(numbers[i])) || 0;
      const colour = Number.isNaN(numbers[i]) || !numbers[i] ? "#aab" : css(numbers[i] > 0 ? ORANGE : BLUE);
      set(path, { stroke: colour, "stroke-width": 0.4 + boldest * share, "stroke-opacity": 0.25 + 0.75 * share });
      path.classList.toggle("dim", chosen !== null && !run.synapses[i].includes(chosen));
    });
    tiles.forEach((tile, i) => {
      const response = run.tracks.responses[frame][i];
      if (response) paintResponse(tile, response, run.view, responseRange(run, i, response));
      tile.classList.toggle("chosen", i === chosen);
    });
    if (chosen !== null && host.matches(":focus-visible")) {
      host.scrollTo(centres[chosen][0] - host.clientWidth / 2, centres[chosen][1] - host.clientHeight / 2);
    }
  };
}

const shortened = (text, letters) => (text.length > letters ? `${text.slice(0, letters - 1)}…` : text);

function layOut(host, { columns, neurons }) {
  const unit = em();
  const counts = columns.map((_, column) => neurons.filter((neuron) => neuron.column === column).length);
  const [header, footer, tallest] = [2.3 * unit, 1.2 * unit, Math.max(...counts)];
  const width = Math.max(host.clientWidth, 2.6 * unit * columns.length);
  const height = Math.max(host.clientHeight, header + footer + 0.9 * unit * tallest);
  const [across, room] = [width / columns.length, height - header - footer];
  const size = Math.floor(Math.min((0.86 * room) / tallest, 0.48 * across, 4.5 * unit));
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

// Full colour is ±1, or more if the neuron gives more: so a weak neuron looks pale.
// An input, which may be a year or a temperature, is coloured from its own least to greatest.
function responseRange(run, neuron, response) {
  const [low, high] = extent(response);
  const top = Math.max(1, -low, high);
  return run.neurons[neuron].column === 0 && low < high && low * high > 0 ? [low, high] : [-top, top];
}

function paintResponse(canvas, response, { inputs, sides }, [low, high]) {
  const unit = (x) => (2 * (x - low)) / (high - low) - 1;
  if (inputs === 2) return heatMap(canvas, sides[1], (i) => vivid(unit(response[i])));
  // Over one input it is a graph, and over some rows of the data a bar for each.
  const side = (canvas.width = canvas.height = 80);
  const pen = canvas.getContext("2d");
  const step = side / response.length;
  response.forEach((x, i) => {
    pen.fillStyle = css(signed(Math.sign(unit(x)) * (inputs ? 0.55 : 1)));
    pen.fillRect(i * step, side / 2, step, -0.45 * side * unit(x));
  });
  pen.fillStyle = "#9aa3af";
  pen.fillRect(0, side / 2 - 0.5, side, 1);
  pen.lineWidth = 3;
  if (inputs) pen.stroke(new Path2D(line([...response].map((x, i) => [(i + 0.5) * step, side * (0.5 - 0.45 * unit(x))]))));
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
      value.textContent = format(tracks.weights[frame][i], 5);
      gradient.textContent = known(tracks.gradients[frame][i]);
    });
}

const known = (x) => (Number.isNaN(x) ? "none" : format(x));

// ---- The same in words ----

function describeSynapse({ neurons, synapses, tracks }, frame, i) {
  const [source, target] = synapses[i].map((neuron) => neurons[neuron].name);
  return `${source} → ${target}: weight ${format(tracks.weights[frame][i])}, gradient ${known(tracks.gradients[frame][i])}`;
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
  const terms = incoming.map((i) => `${format(tracks.weights[frame][i])}·${from(i)}`);
  if (columns[column - 1].more) terms.push("…");
  if (!Number.isNaN(bias)) terms.push(format(bias));
  const sum = terms.join(" + ").replaceAll("+ −", "− ");
  return !kind ? `${name} = ${sum}` : /^\w+$/.test(kind) ? `${name} = ${kind}(${sum})` : `${name}: ${sum}, then ${kind}`;
}
