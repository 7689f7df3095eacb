// The two charts that all runs share. Each returns the function that shows an epoch.

function lossChart(host, runs, { logEpochs, seek }) {
  const last = Math.max(...runs.map((run) => run.epochs.at(-1)), 1);
  const losses = runs.flatMap((run) => Object.values(run.curves).flat()).map((point) => point[1]);
  let [low, high] = extent(losses.filter((loss) => loss !== 0));
  // A run that diverges would flatten the rest.
  const start = extent(runs.map((run) => run.curves.loss[0]?.[1]))[1];
  if (start > 0) high = Math.max(low, Math.min(high, 100 * start));
  const isLog = low > 0 && high > 10 * low;
  const up = isLog ? logScale(low / 1.5, high * 1.5) : linearScale(extent(losses)[0], high, 0.06);
  const across = logEpochs ? logScale(0, last, 1) : linearScale(0, last);
  const whole = { ...across, ticks: (most) => across.ticks(most).filter(Number.isInteger) };
  const plot = axes(host, whole, up, { xName: "epoch" });
  const height = (loss) => (isLog && loss === 0 ? plot.height : plot.y(loss));
  const cursor = add(plot.marks, "path", { class: "cursor" });
  const drawn = runs.map((run) => ({
    curves: Object.entries(run.curves).map(([name, points]) => {
      const look = { class: name, stroke: run.colour };
      const upTo = (epoch) => line(points.filter(([at]) => at <= epoch).map(([at, loss]) => [plot.x(at), height(loss)]));
      add(plot.marks, "path", { ...look, d: upTo(last), opacity: 0.22 }); // what is yet to come
      return { upTo, past: add(plot.marks, "path", look) };
    }),
    dot: add(plot.marks, "path", { class: "point", fill: run.colour }),
  }));
  for (const { best, colour } of runs.filter((run) => run.best)) {
    add(plot.marks, "path", { class: "best", stroke: colour, d: `M${plot.x(best)},0V${plot.height}` });
  }
  host.onpointerdown = host.onpointermove = (event) => {
    if (event.buttons) seek(across.at((event.clientX - host.getBoundingClientRect().left - plot.left) / plot.width));
  };

  return (epoch, frames) => {
    set(cursor, { d: `M${plot.x(epoch)},0V${plot.height}` });
    runs.forEach((run, i) => {
      for (const { upTo, past } of drawn[i].curves) set(past, { d: upTo(epoch) });
      const y = height(run.tracks.loss[frames[i]]);
      set(drawn[i].dot, { d: Number.isFinite(y) ? marker(plot.x(run.epochs[frames[i]]), y, 0.35 * em(), 0) : "" });
    });
  };
}

// A bar for each layer of each run, on one scale for all epochs.
function gradientChart(host, runs) {
  const sizes = runs.flatMap((run) => run.tracks.sizes.flatMap((frame) => [...frame])).filter((size) => size >= 0);
  if (!sizes.length) {
    add(host, "p", {}, "No gradients were recorded. Pass loss=… to Playback, or call it between backward() and zero_grad().");
    return () => {};
  }
  const [low, high] = extent(sizes.filter(Boolean));
  // A run that diverges, or converges to the last digit, would flatten the rest.
  const first = extent(runs.flatMap((run) => [...run.tracks.sizes.slice(0, 2)].flatMap((frame) => [...frame])).filter(Boolean));
  const [floor, ceiling] = [clamp(1e-4 * first[0], low, high), clamp(1e4 * first[1], low, high)];
  const names = runs.map((run) => run.layers).reduce((a, b) => (b.length > a.length ? b : a));
  const alike = runs.every((run) => run.layers.every((name, i) => name === names[i]));
  const ticks = (most) => {
    const every = Math.ceil(names.length / (2 * most));
    const label = (name, i) => (!alike ? `${i + 1}` : names.length > most ? shortened(name.replace("layer ", ""), 6) : shortened(name, 12));
    return names.map((name, i) => [i + 0.5, label(name, i)]).filter((_, i) => i % every === 0);
  };
  const across = { share: (x) => x / names.length, ticks };
  const plot = axes(host, across, logScale(floor / 3, ceiling * 5), { xName: "from input to output", digits: 1 });
  const width = Math.min(plot.x(0.8) / runs.length, 4 * em());

  return (epoch, frames) => {
    plot.marks.replaceChildren();
    const words = runs.map((run, r) => {
      const each = [...run.tracks.sizes[frames[r]]].map((size, layer) => {
        const x = plot.x(layer + 0.5) + width * (r - runs.length / 2);
        const y = size > 0 ? clamp(plot.y(size), 0, plot.height - 2) : plot.height;
        add(plot.marks, "rect", { x, y, width: 0.9 * width, height: plot.height - y, fill: size === Infinity ? css(NOT_FINITE) : run.colour });
        const text = known(size, 2);
        const where = { x: x + 0.45 * width, y: Math.max(y - 3, em()), "text-anchor": "middle" };
        if (width > 2.7 * em()) add(plot.marks, "text", where, text);
        return `${run.layers[layer]} ${text}`;
      });
      return `${run.name}: ${each.join(", ")}`;
    });
    set(host, { "aria-label": words.join("; ") });
  };
}
