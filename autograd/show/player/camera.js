// How large the graph is drawn, and which part of it is in view.

const stage = byId("stage");
const camera = { subject: [], near: [], chosen: null, zoom: 1 }; // `chosen` is a zoom that the user set

// Pixels per point. The smallest digits are 12 points high, so 11 pixels are legible.
const unit = () => parseFloat(getComputedStyle(document.documentElement).fontSize) / 14;
const [LEGIBLE, LARGEST, MARGIN] = [0.93, 1.7, 10];

// The rectangle around some elements, in points from the picture's corner.
function bounds(elements) {
  const origin = stage.firstElementChild.getBoundingClientRect();
  const boxes = elements.map((element) => element.getBoundingClientRect());
  const edge = (side, from, pick) => (pick(...boxes.map((box) => box[side])) - origin[from]) / camera.zoom;
  const [x, y] = [edge("left", "left", Math.min) - MARGIN, edge("top", "top", Math.min) - MARGIN];
  const [right, bottom] = [edge("right", "left", Math.max), edge("bottom", "top", Math.max)];
  return { x, y, width: right + MARGIN - x, height: bottom + MARGIN - y };
}

const whole = () => stage.firstElementChild.viewBox.baseVal;

// The zoom at which a rectangle just fits, with room for scroll bars.
function fitting({ width, height }, bars = 16) {
  return Math.min((stage.offsetWidth - bars) / width, (stage.offsetHeight - bars) / height);
}

function setZoom(zoom) {
  camera.zoom = zoom;
  const { width, height } = whole();
  Object.assign(stage.firstElementChild.style, { width: `${width * zoom}px`, height: `${height * zoom}px` });
}

// Copies of boxes that lie too far away, beside the stage.
function fillInset(boxes, zoom) {
  const inset = byId("inset");
  inset.replaceChildren();
  inset.hidden = !boxes.length;
  byId("view").classList.toggle("upright", byId("view").offsetHeight > 0.8 * byId("view").offsetWidth);
  for (const box of boxes) {
    const { x, y, width, height } = box.getBBox();
    const size = { width: (width + 8) * zoom, height: (height + 8) * zoom };
    const copy = addShape(inset, "svg", { viewBox: [x - 4, y - 4, width + 8, height + 8].join(" "), ...size });
    addShape(copy, "use", { href: `#${box.id}` });
  }
}

// All of the graph if that is legible. Otherwise `subject`, with what is `near` if there is room.
// If it does not fit either, its first box stays on the stage, and the others come to the inset.
function follow(subject = camera.subject, near = subject === camera.subject ? camera.near : []) {
  Object.assign(camera, { subject, near });
  if (!stage.firstElementChild || !stage.offsetWidth || !stage.offsetHeight) return;
  fillInset([]);
  const overview = Math.min(fitting(whole(), 2), LARGEST * unit());
  setZoom(camera.chosen ?? (overview >= Math.max(LEGIBLE, 0.65 * unit()) ? overview : LEGIBLE * unit()));
  if (!subject.length || camera.zoom <= overview) return;
  const fits = (elements) => fitting(bounds(elements)) >= camera.zoom;
  const together = [[...subject, ...near], subject].find(fits);
  if (!together) fillInset(subject.slice(1), LEGIBLE * unit());
  // Of a box that is larger than the stage, the numbers that matter now.
  const numbers = subject[0].querySelector(".target") ?? subject[0].querySelector('[id$="-grad-grid"].changed, [id$="-value-grid"].changed');
  const box = bounds(together ?? [fits([subject[0]]) ? subject[0] : (numbers ?? subject[0])]);
  // Scrolls the stage alone: scrollIntoView would also move the notebook around it.
  const place = (start, length, at, room) => {
    const [low, high] = [start * camera.zoom, (start + length) * camera.zoom];
    return low >= at && high <= at + room ? at : (low + high - room) / 2;
  };
  stage.scrollLeft = place(box.x, box.width, stage.scrollLeft, stage.clientWidth);
  stage.scrollTop = place(box.y, box.height, stage.scrollTop, stage.clientHeight);
}

function zoomBy(factor) {
  const least = Math.min(fitting(whole(), 2), 1);
  camera.chosen = Math.max(least, Math.min(camera.zoom * factor, 5 * unit()));
  follow();
}

// Back to following the steps, or from there to the whole graph.
function zoomToFit() {
  const overview = fitting(whole(), 2);
  camera.chosen = camera.chosen === null && overview < camera.zoom ? overview : null;
  follow();
}

const zooms = { in: () => zoomBy(1.3), out: () => zoomBy(1 / 1.3), fit: zoomToFit };
for (const [name, action] of Object.entries(zooms)) byId(`zoom-${name}`).addEventListener("click", action);
onKeys(document, { "+": zooms.in, "=": zooms.in, "-": zooms.out, 0: zooms.fit });

// A pinch on a touchpad arrives as the wheel with Ctrl.
stage.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 100));
});
stage.addEventListener("pointermove", (event) => {
  if (event.pointerType === "mouse" && event.buttons === 1) stage.scrollBy(-event.movementX, -event.movementY);
});
new ResizeObserver(() => follow()).observe(byId("view"));
