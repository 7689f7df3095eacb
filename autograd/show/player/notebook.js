// Runs in the notebook's own page, each time that a player's frame (`this`) has loaded.

this.previousElementSibling.media = "all"; // the style that hides the still picture
// Leave room for the notebook's bars. Where outputs are framed, the window is as tall as they are.
if (window === top) this.style.maxHeight = "max(360px, 100vh - 190px)";

this.listening?.abort();
this.listening = new AbortController();
const passOn = ({ source, data }) => {
  if (!this.isConnected) return this.listening.abort();
  if (source !== this.contentWindow || !data?.keydown) return;
  const cell = this.closest(".jp-Cell, .cell") ?? this.parentElement;
  cell.focus({ preventScroll: true });
  cell.dispatchEvent(new KeyboardEvent("keydown", { ...data.keydown, bubbles: true, cancelable: true }));
};
window.addEventListener("message", passOn, { signal: this.listening.signal });
