// Draws each .chart from its `data-chart`, and again when that, its size or the colours change.

import { colour, dataOf, layoutOf } from "./plots.js";
import { openOnClick } from "./pointing.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
const drawn = new WeakMap();

function legendOf({ series }) {
  return series.map((one) => {
    const entry = document.createElement("li");
    entry.textContent = one.name.slice(0, 80);
    entry.style.setProperty("--tone", `var(--${one.colour})`);
    return entry;
  });
}

function draw(element) {
  const state = () => [element.dataset.chart, element.clientWidth, element.clientHeight, dark.matches].join();
  if (drawn.get(element) === state()) return;
  const [chart, { type }] = [JSON.parse(element.dataset.chart), element.dataset];
  colour(chart);
  element.previousElementSibling.replaceChildren(...legendOf(chart));
  Plotly.react(element, dataOf(chart, type), layoutOf(chart, type, element), { displayModeBar: false });
  if (!drawn.has(element)) openOnClick(element);
  drawn.set(element, state());
}

function drawCharts() {
  if (window.Plotly) document.querySelectorAll(".chart").forEach(draw);
}

document.getElementById("plotly").addEventListener("load", drawCharts);
dark.addEventListener("change", drawCharts);
addEventListener("resize", drawCharts);
document.addEventListener("updated", drawCharts);
drawCharts();
