// A button marked `data-waiting` says so while its answer is slow to come, and is not sent twice.

let pressed = null;

const swapLabel = () => {
  [pressed.textContent, pressed.dataset.waiting] = [pressed.dataset.waiting, pressed.textContent];
};

function release() {
  if (pressed) swapLabel();
  pressed = null;
}

document.addEventListener("submit", (event) => {
  if (pressed && event.submitter === pressed) return event.preventDefault();
  release();
  if (!event.submitter?.dataset.waiting) return;
  pressed = event.submitter;
  swapLabel();
});
addEventListener("pageshow", release);
