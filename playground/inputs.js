// One input's controls: its number, its slider, and the result plotted along it with its tangent.
import { question, readNumber } from "./link.js";

const STOPS = 120; // of a slider

// Widens a box to its text, since a number that is cut off reads as another.
export const fit = (box) => box.style.setProperty("--letters", Math.min(box.value.length, 24));

function written(x) {
  const rounded = Number(x.toPrecision(6));
  return Math.abs(rounded) < 1e6 ? `${rounded}` : rounded.toExponential().replace("+", "");
}

// Adds a row to `host`. `change` gets what the user changed, and the row's `show` the engine's answer.
export function inputRow(host, name, change) {
  const row = host.appendChild(document.querySelector("#input").content.firstElementChild.cloneNode(true));
  const part = (selector) => row.querySelector(selector);
  const [box, slider, plot, fixed] = [".number", ".slider", "svg", ".fixed"].map(part);
  part(".name").textContent = `${name} =`;
  box.ariaLabel = name;
  slider.ariaLabel = `Slide ${name}`;
  fixed.ariaLabel = `Keep ${name} fixed in a gradient step`;

  function check() {
    box.ariaInvalid = readNumber(box.value) === null;
    part(".question").textContent = question(box.value);
    fit(box);
  }
  function slide() {
    box.value = written(Number(slider.value));
    check();
    change({ value: Number(slider.value) });
  }
  slider.oninput = slide;
  plot.onpointerdown = (event) => (plot.setPointerCapture(event.pointerId), plot.onpointermove(event));
  plot.onpointermove = (event) => {
    if (!plot.hasPointerCapture(event.pointerId)) return;
    const { left, width } = plot.getBoundingClientRect();
    slider.value = slider.max * ((2 * (event.clientX - left)) / width - 1);
    slide();
  };
  box.oninput = () => {
    const value = readNumber(box.value);
    check();
    if (value !== null) change({ value, reach: undefined }); // the slider's range is chosen anew
  };
  fixed.onchange = () => change({ fixed: fixed.checked });

  // `input` is what the user has set by now, which may be newer than the answer.
  function show(answer, height, input) {
    Object.assign(slider, { min: -answer.reach, max: answer.reach, step: (2 * answer.reach) / STOPS, value: input.value });
    if (document.activeElement !== box) {
      box.value = written(input.value);
      check();
    }
    fixed.checked = Boolean(input.fixed);
    part(".symbol").textContent = `${answer.gradient[0]} = `;
    part(".slope").textContent = answer.gradient[1];
    draw(plot, answer, height);
  }
  return { show };
}

function draw(plot, { value, reach, slope, curve }, height) {
  const sorted = curve.filter((y) => y !== null).sort((a, b) => a - b);
  // Without the extremes, where a pole would flatten the rest.
  const usual = [0.06, 0.94].map((share) => sorted[Math.floor(share * sorted.length)]);
  const shown = [...usual, height].filter(Number.isFinite);
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const x = (t) => 50 + (50 * t) / reach;
  const y = (f) => (high > low ? 85 - (70 * (f - low)) / (high - low) : 50 - (f - low));
  const point = (across, down) => `${across},${Math.max(-1e4, Math.min(down, 1e4))}`;
  // No line joins the two sides of a pole.
  const joins = (a, b) => a !== null && a !== undefined && !((y(a) - 50) * (y(b) - 50) < -2500);
  const pieces = curve.map((f, i) => (f === null ? "" : (joins(curve[i - 1], f) ? "L" : "M") + point((100 * i) / (curve.length - 1), y(f))));
  const path = (name, d) => plot.querySelector(name).setAttribute("d", d);
  path(".curve", pieces.join(""));
  path(".here", height === null ? "" : `M${point(x(value), y(height))}h0`);
  const ends = [-0.3 * reach, 0.3 * reach].map((run) => point(x(value + run), y(height + slope * run)));
  path(".tangent", height === null || slope === null ? "" : `M${ends.join("L")}`);
}
