// Pointing at an entry: the entries that it came from light up, and its sum is written out.

let pinned = null; // {id, index}: the entry that was clicked or reached by keys
const WINDOW = 6; // rows and columns of numbers in the pane

const arrayAt = (id) => arrays[shown[id]?.[2]];

// What a step added to an entry: its sum in symbols and numbers, and the entries in it.
function sumOf({ entries, repeats, templates, inputs, share }, index) {
  const { shape, entries: shares } = arrays[share];
  const [template, slots] = entries[repeats ? 0 : index] ?? [];
  const result = number(shares[index]);
  if (!slots) return { result, sources: [] };
  const at = unravel(index, shape);
  const sources = slots.map(([input, start, ...strides]) => ({
    ...inputs[input],
    index: strides.reduce((sum, stride, axis) => sum + stride * at[axis], start),
  }));
  let wording = templates[template]; // ⟦…⟧ marks the middle of a long sum, which may hold others
  const [isLong, middle] = [wording.includes("⟦"), /⟦([^⟦⟧]*)⟧/g];
  while (wording.match(middle)) wording = wording.replace(middle, byId("whole").checked ? "$1" : "…");
  const write = (inSymbols) =>
    wording.replace(/\{(\d+)\}/g, (match, slot, offset, whole) => {
      const { name, array, index } = sources[slot];
      const { shape, entries, logical } = arrays[array];
      if (inSymbols && name) return entryName(name, index, shape);
      const text = logical ? ["False", "True"][entries[index]] : number(entries[index]);
      const [before, after] = [whole.slice(Math.max(offset - 2, 0), offset), whole[offset + match.length] ?? ""];
      const leads = /(^|\(|, )$/.test(before) && !/^[⁰¹²³⁴-⁹⁻^]/.test(after);
      return text?.startsWith("−") && !leads ? `(${text})` : text;
    });
  return { symbols: write(true), numbers: write(false), result, sources, isLong };
}

function point(entry = pinned) {
  for (const { marks } of sheets.values()) marks.replaceChildren();
  for (const element of stage.querySelectorAll(".source")) element.classList.remove("source");
  const array = entry && arrayAt(entry.id);
  byId("sum").hidden = !array;
  byId("long").hidden = true;
  if (!array) return [];
  const name = entryName(places[entry.id].name, entry.index, array.shape);
  const [lines, lit] = [[], new Map([[entry.id, new Set()]])];
  const senders = steps.slice(0, bar.index + !isOpen(bar.index)).filter((step) => step.sums?.place === entry.id);
  for (const step of senders) {
    const { symbols, numbers, result, sources, isLong } = sumOf(step.sums, entry.index);
    if (isLong) byId("long").hidden = false;
    const inPython = `steps[${steps.indexOf(step)}].entry(${unravel(entry.index, array.shape).join(", ")})`;
    if (!symbols) lines.push(`${name} += ${result}`, `    The page has no room for this sum. In Python: ${inPython}`);
    else lines.push(`${name} += ${symbols}`, `    = ${[...new Set([numbers, result])].join(" = ")}`);
    for (const { place, index } of sources) if (place) lit.set(place, (lit.get(place) ?? new Set()).add(index));
  }
  const total = `${name} = ${number(array.entries[entry.index])}`;
  if (senders.length !== 1) lines.push(senders.length ? `${total},  the sum so far` : total);
  byId("sum").textContent = lines.join("\n");
  byId("sum").hidden = isOpen(bar.index) && entry === pinned; // a question stays in view
  for (const [id, indices] of lit) {
    if (sheets.has(id)) sheets.get(id).mark(indices, "from");
    else byId(`a_${id}`)?.classList.add("source");
  }
  sheets.get(entry.id).mark([entry.index], "target");
  return [...new Set([...lit.keys()].map((id) => byId(id.split("-")[0])))];
}

function pin(id, index, moveCamera = true) {
  pinned = { id, index };
  const boxes = point();
  if (!byId("pane").hidden) fillPane();
  if (moveCamera) follow(boxes);
}

// ---- The pane, which opens any array ----

const known = () => Object.keys(places).filter(arrayAt);

function openPane(id, index = 0) {
  if (!id) return;
  byId("pane").hidden = false;
  pin(id, index);
  byId("numbers").focus({ preventScroll: true });
}

// The array that this step changed, or the gradient that arrives while a quiz hides that one.
function changedArray() {
  const { changes, lit } = steps[bar.index];
  return [...Object.keys(changes), `${lit.at(-1)}-grad`].find((id) => id in places && arrayAt(id));
}

const openCurrent = () => openPane(pinned?.id ?? changedArray() ?? known()[0], pinned?.index);

function closePane() {
  if (!pinned) return false;
  const hadFocus = byId("pane").contains(document.activeElement);
  [pinned, byId("pane").hidden] = [null, true];
  point();
  if (hadFocus) (isOpen(bar.index) ? byId("answer") : stage).focus({ preventScroll: true });
  followStep();
}

// A new step lets go of the entry, but an open pane moves on to the array that the step changed.
function showEntries() {
  byId("open").hidden = !known().length;
  if (byId("pane").hidden) return void point((pinned = null));
  const id = changedArray() ?? known().find((id) => id === pinned.id) ?? known()[0];
  id ? pin(id, id === pinned.id ? pinned.index : 0, false) : closePane();
}

function fillPane() {
  const { id, index } = pinned;
  const [array, isGradient] = [arrayAt(id), id.endsWith("-grad")];
  const [rows, columns] = [1, ...array.shape].slice(-2);
  const [plane, row, column] = unravel(index, [Infinity, rows, columns]);
  byId("which").replaceChildren(...known().map((each) => new Option(places[each].name.join(""), each, false, each === id)));
  byId("index").value = unravel(index, array.shape).join(", ");
  byId("shape").textContent = `of ${array.shape.join("×")}`;

  const map = byId("map");
  map.replaceChildren();
  map.toggleAttribute("hidden", Math.max(rows, columns) <= WINDOW);
  const area = { x: 0, y: 0, width: 300, height: Math.max(14, Math.min(110, (300 * rows) / columns)) };
  area.width = Math.max(40, Math.min(300, (area.height * columns) / rows));
  map.setAttribute("viewBox", `${area.width / 2 - 150} 0 300 ${area.height}`);
  const sheet = new Sheet(map, area, { shape: array.shape, down: 1, across: 1 }, isGradient);
  sheet.first = plane;
  sheet.paint(array);
  sheet.mark([index], "target");
  map.onclick = (event) => pin(id, sheet.indexAt(event) ?? index);

  // The window moves a page at a time, so that the numbers stay put while the cursor moves.
  const range = (at, length) => {
    const start = Math.max(0, Math.min(at - (at % WINDOW), length - WINDOW));
    return Array.from({ length: Math.min(WINDOW, length) }, (_, count) => start + count);
  };
  const table = byId("numbers");
  const add = (line, tag, textContent) => line.appendChild(Object.assign(document.createElement(tag), { textContent }));
  table.replaceChildren();
  const heading = table.insertRow();
  for (const text of ["", ...range(column, columns)]) add(heading, "th", text);
  for (const i of range(row, rows)) {
    const line = table.insertRow();
    add(line, "th", array.shape.length > 1 ? i : "");
    for (const j of range(column, columns)) {
      const at = (plane * rows + i) * columns + j;
      const [x, scale] = [array.entries[at], places[id].numbers ? look.scale : undefined];
      const cell = add(line, "td", number(x, 3));
      if (isGradient && x !== undefined) cell.style.background = `rgb(${shade(x, array, true, scale)})`;
      cell.classList.toggle("target", at === index);
      cell.onclick = () => pin(id, at);
    }
  }
  const { offsetLeft, offsetTop } = table.querySelector(".target");
  byId("window").scrollTo(offsetLeft - byId("window").clientWidth / 2, offsetTop - byId("window").clientHeight / 2);
}

// Moves the cursor along an axis, counted from the last. All earlier axes count as one.
const move = (axis, by) => () => {
  const { shape } = arrayAt(pinned.id);
  const lengths = [sizeOf(shape.slice(0, -2)), ...[1, ...shape].slice(-2)];
  const at = unravel(pinned.index, lengths);
  at[3 + axis] = Math.max(0, Math.min(at[3 + axis] + by, lengths[3 + axis] - 1));
  pin(pinned.id, ravel(at, lengths));
};

function goToIndex() {
  const { shape } = arrayAt(pinned.id);
  const typed = (byId("index").value.match(/-?\d+/g) ?? []).map(Number);
  const at = shape.map((length, axis) => {
    const wanted = typed[axis] ?? 0;
    return Math.max(0, Math.min(wanted < 0 ? wanted + length : wanted, length - 1));
  });
  pin(pinned.id, ravel(at, shape));
}

function entryUnder(event) {
  const [id, sheet] = [...sheets].find(([, { content }]) => content.contains(event.target)) ?? [];
  const index = sheet?.indexAt(event);
  return index !== undefined && arrayAt(id) ? { id, index } : null;
}

stage.addEventListener("pointermove", (event) => event.pointerType === "mouse" && point(entryUnder(event) ?? pinned));
stage.addEventListener("pointerleave", () => point());
stage.addEventListener("click", (event) => {
  const entry = entryUnder(event);
  if (entry && !places[entry.id].numbers) openPane(entry.id, entry.index);
  else if (entry) pin(entry.id, entry.index, event.pointerType === "touch");
  else if (byId("pane").hidden) point((pinned = null));
});
byId("open").addEventListener("click", openCurrent);
byId("whole").addEventListener("change", () => point());
byId("close").addEventListener("click", closePane);
byId("which").addEventListener("change", (event) => pin(event.target.value, 0));
byId("index").addEventListener("change", goToIndex);
onKeys(document, { e: openCurrent });
document.addEventListener("keydown", (event) => event.key === "Escape" && closePane() !== false && event.preventDefault());
onKeys(byId("numbers"), {
  ArrowLeft: move(-1, -1), ArrowRight: move(-1, 1), Home: move(-1, -Infinity), End: move(-1, Infinity),
  ArrowUp: move(-2, -1), ArrowDown: move(-2, 1), PageUp: move(-3, -1), PageDown: move(-3, 1),
});
