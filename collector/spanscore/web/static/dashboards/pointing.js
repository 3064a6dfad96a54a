// A click on a chart opens the traces behind it. So do the arrow keys and Enter.

import { scaleOf } from "./plots.js";

const chosen = new WeakMap();

const chartOf = (element) => JSON.parse(element.dataset.chart);
const isDrawn = (element, { value }) => value !== null && (value !== 0 || element.dataset.type !== "bars");

// Every point that is drawn, by time and then by series.
function pointsOf(element) {
  return chartOf(element)
    .series.flatMap(({ name, points }, series) => points.map((point) => ({ ...point, name, series })))
    .filter((point) => isDrawn(element, point))
    .sort((one, other) => one.time - other.time);
}

const nearest = (points, distance) => points.reduce((best, one) => (distance(one) < distance(best) ? one : best));

// The part of a bar, or the line, that is nearest to a place in the window.
function pointAt(element, x, y) {
  const [chart, points] = [chartOf(element), pointsOf(element)];
  const area = element.querySelector(".nsewdrag")?.getBoundingClientRect();
  if (!area || !points.length) return null;
  const time = chart.start - chart.bucket / 2 + ((x - area.left) / area.width) * (chart.end - chart.start);
  const [low, high] = element.layout.yaxis.range;
  const value = (high - ((y - area.top) / area.height) * (high - low)) / scaleOf(chart);
  const bucket = nearest(points, (point) => Math.abs(point.time - time)).time;
  const stack = points.filter((point) => point.time === bucket);
  if (element.dataset.type !== "bars") return nearest(stack, (point) => Math.abs(point.value - value));
  let top = 0;
  return stack.find((point) => (top += Math.max(0, point.value)) >= value) ?? stack.at(-1);
}

function moved(points, from, key) {
  const at = (time) => points.filter((point) => point.time === time);
  const like = (stack) => nearest(stack, (point) => Math.abs(point.series - (from?.series ?? 0)));
  if (!from || key === "End") return like(at(points.at(-1).time));
  if (key === "Home") return like(at(points[0].time));
  if (key === "ArrowUp") return at(from.time).find((point) => point.series > from.series) ?? from;
  if (key === "ArrowDown") return at(from.time).findLast((point) => point.series < from.series) ?? from;
  const next = key === "ArrowLeft" ? points.findLast((one) => one.time < from.time) : points.find((one) => one.time > from.time);
  return next ? like(at(next.time)) : from;
}

function choose(element, point) {
  chosen.set(element, point);
  const when = point && new Date(point.time).toLocaleString(undefined, { hourCycle: "h23" });
  element.nextElementSibling.textContent = point ? `${when}, ${point.name}: ${point.label}. Enter opens the traces.` : "";
  if (!element.data) return;
  const pointNumber = point && element.data[point.series].customdata.indexOf(point.time);
  if (point) Plotly.Fx.hover(element, [{ curveNumber: point.series, pointNumber }]);
  else Plotly.Fx.unhover(element);
}

export function openOnClick(element) {
  element.on("plotly_click", ({ event }) => {
    const { clientX, clientY } = event.changedTouches?.[0] ?? event;
    const point = pointAt(element, clientX, clientY);
    if (point && (event.ctrlKey || event.metaKey)) open(point.url);
    else if (point) location.assign(point.url);
  });
}

document.addEventListener("keydown", (event) => {
  const { target: element, key } = event;
  if (!element.matches(".chart") || event.altKey) return;
  if (key === "Enter" && chosen.get(element)) location.assign(chosen.get(element).url);
  const points = pointsOf(element);
  if (!/^(Arrow|Home$|End$)/.test(key) || !points.length) return;
  event.preventDefault();
  choose(element, moved(points, chosen.get(element), key));
});

document.addEventListener("focusin", ({ target: element }) => {
  const points = element.matches(".chart:focus-visible") ? pointsOf(element) : [];
  if (points.length) choose(element, moved(points));
});

document.addEventListener("focusout", ({ target: element }) => {
  if (element.matches(".chart") && chosen.get(element)) choose(element, null);
});
