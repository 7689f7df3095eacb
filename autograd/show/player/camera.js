// How large the graph is drawn, and which part of it is in view.

const stage = byId("stage");
const camera = { subject: [], near: [], chosen: null, zoom: 1 }; // `chosen` is a zoom that the user set

// Pixels per point. The digits are 13 points high, and as large as the page's text at 1.
const unit = () => parseFloat(getComputedStyle(document.documentElement).fontSize) / 14;
const [LEGIBLE, LARGEST, MARGIN] = [0.85, 1.7, 10];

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

// All of the graph if that is legible, and otherwise as much as leaves all of `subject` in view.
// What is `near` joins it if there is room.
function follow(subject = camera.subject, near = subject === camera.subject ? camera.near : []) {
  Object.assign(camera, { subject, near });
  if (!stage.firstElementChild || !stage.offsetWidth || !stage.offsetHeight) return;
  setZoom(camera.zoom);
  const [wider, narrow] = [[...subject, ...near], subject].map((all) => (all.length ? bounds(all) : whole()));
  const box = fitting(wider) >= (camera.chosen ?? 0.9 * LEGIBLE * unit()) ? wider : narrow;
  const overview = Math.min(fitting(whole(), 2), LARGEST * unit());
  const close = Math.max(overview, Math.min(LEGIBLE * unit(), fitting(box)));
  setZoom(camera.chosen ?? (overview >= Math.max(LEGIBLE, 0.65 * unit()) ? overview : close));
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
