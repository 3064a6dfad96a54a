// Keeps a page up to date while its <main> has `data-updates`: fetches it again, and swaps the parts
// marked `data-live` that changed. A <main> with another id takes the place of the whole.

import { localiseTimes } from "./times.js";

const PAUSE_MS = 2000;
const POINTER_REST_MS = 3000;
const connection = document.getElementById("connection");
let pointerMovedAt = -Infinity;

const isLive = () => document.querySelector("main[data-updates], main [data-paused]") !== null;

// Nothing moves under someone who is tabbing through it, selecting or ticking in it or aiming at it.
function isInUse(part) {
  const selection = getSelection();
  const isAimedAt = part.matches(":hover") && performance.now() - pointerMovedAt < POINTER_REST_MS;
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  return isAimedAt || isSelected || part.querySelector(":focus-visible, [data-holds]:checked") !== null;
}

function updatePart(part, fresh) {
  if (part.toggleAttribute("data-paused", isInUse(part))) return;
  const [chart, freshChart] = [part, fresh].map((each) => each.querySelector("[data-chart]"));
  if (chart && freshChart) chart.dataset.chart = freshChart.dataset.chart;
  else if (part.innerHTML !== fresh.innerHTML) part.replaceChildren(...fresh.childNodes);
}

function update(page) {
  localiseTimes(page);
  const [main, freshMain] = [document, page].map((each) => each.querySelector("main"));
  if (main.id === freshMain.id) {
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh) updatePart(part, fresh);
    }
  } else {
    main.replaceWith(freshMain);
    document.title = page.title;
  }
  document.querySelector("main").toggleAttribute("data-updates", "updates" in freshMain.dataset);
  document.dispatchEvent(new Event("updated"));
}

function report(state, text) {
  if (connection.dataset.state === state) return;
  connection.dataset.state = state;
  connection.textContent = text;
}

async function refresh() {
  const started = performance.now();
  try {
    if (document.hidden) return;
    const response = await fetch(location.href, {
      headers: { accept: "text/html" },
      signal: AbortSignal.timeout(60_000),
    });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.querySelector("main#sign-in")) return location.reload();
    update(page);
    report("live", "Live");
    if (!isLive()) report("", "");
  } catch {
    report("lost", "Not updating. Retrying…");
  } finally {
    // On a large store, leave most of the server's time to taking spans in.
    const pause = Math.max(PAUSE_MS, 4 * (performance.now() - started));
    if (isLive()) setTimeout(refresh, pause);
  }
}

export function keepUpdated() {
  if (!isLive()) return;
  addEventListener("pointermove", () => (pointerMovedAt = performance.now()));
  report("live", "Live");
  setTimeout(refresh, PAUSE_MS);
}
