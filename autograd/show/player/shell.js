// What every player shares: its data, the bar of controls, and the keys.

const byId = (id) => document.getElementById(id);
const pageData = JSON.parse(byId("data").textContent);

// Wires the bar and the keys to `show(index)`. There are `count()` positions, of which those up to
// `furthest()` can be reached. Playing moves on every `pace` milliseconds.
function timeline({ show, count, furthest = () => count() - 1, label, pace = 1400 }) {
  let timer = null;
  const self = { index: 0, jump, pause };

  function go(index) {
    self.index = Math.max(0, Math.min(index, furthest()));
    const [atStart, atEnd] = [self.index === 0, self.index === furthest()];
    byId("count").textContent = label?.(self.index) ?? `${self.index + 1} / ${count()}`;
    Object.assign(byId("slider"), { max: count() - 1, value: self.index });
    // Not `disabled`: a button that had the focus would then swallow the keys.
    for (const id of ["first", "back"]) byId(id).setAttribute("aria-disabled", atStart);
    for (const id of ["next", "last"]) byId(id).setAttribute("aria-disabled", atEnd);
    if (atEnd) pause();
    show(self.index);
  }

  function jump(index) {
    pause();
    go(index);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    byId("play").textContent = "Play";
  }

  function play() {
    if (timer !== null) return pause();
    if (self.index === count() - 1) go(0);
    if (self.index === furthest()) return;
    timer = setInterval(() => go(self.index + 1), pace);
    byId("play").textContent = "Pause";
    go(self.index + 1);
  }

  const actions = {
    first: () => jump(0),
    back: () => jump(self.index - 1),
    next: () => jump(self.index + 1),
    last: () => jump(Infinity),
    play,
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  byId("slider").addEventListener("input", (event) => jump(Number(event.target.value)));
  const { first, back, next, last } = actions;
  onKeys(document, { Home: first, ArrowLeft: back, ArrowRight: next, End: last, " ": play });
  return self;
}

// Runs `actions[key]`, unless the key means something to the control that has the focus.
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return;
    if (!(key in actions) || (event.shiftKey && key === "Enter")) return;
    const owners = key === " " ? "button, input, select, summary" : '[type="text"], select';
    if (target !== element && target.matches(owners)) return;
    if (actions[key](event) !== false) event.preventDefault();
  });
}

byId("full").hidden = !document.fullscreenEnabled;
byId("full").addEventListener("click", () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen(),
);

// A frame keeps keys from the notebook around it, so pass on those that the notebook acts on.
window.addEventListener("keydown", (event) => {
  const { key, code, keyCode, altKey, ctrlKey, metaKey, shiftKey } = event;
  const saves = (ctrlKey || metaKey) && key.toLowerCase() === "s";
  const runs = key === "Enter" && (altKey || ctrlKey || metaKey || shiftKey);
  if (parent === window || event.defaultPrevented || !(saves || runs || key === "Escape")) return;
  event.preventDefault();
  parent.postMessage({ keydown: { key, code, keyCode, altKey, ctrlKey, metaKey, shiftKey } }, "*");
});
