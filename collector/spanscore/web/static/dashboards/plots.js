// Turns a panel's chart into what Plotly draws, in the colours of the style sheet.

import { wallClock } from "../times.js";

const OUTCOMES = ["passed", "failed", "error", "skipped", "unscored"];
const SERIES_COLOURS = 8;
const AXES = {
  number: { tickformat: "~s" },
  ms: { ticksuffix: " s", tickformat: "~r" },
  usd: { tickprefix: "$", tickformat: ",~r" },
  percent: { tickformat: "~%" },
};
const colours = new Map();

const style = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Plotly reads tags and entities in labels.
const asText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

export const scaleOf = (chart) => (chart.unit === "ms" ? 0.001 : 1);

// A name keeps its colour from chart to chart and from update to update, unless a neighbour has it.
export function colour({ series }) {
  const free = new Set(Array.from({ length: SERIES_COLOURS }, (_, number) => `series-${number + 1}`));
  for (const one of series) {
    if (OUTCOMES.includes(one.name)) one.colour = one.name;
    else if (free.delete(colours.get(one.name))) one.colour = colours.get(one.name);
  }
  const spare = free.size ? [...free] : [`series-${SERIES_COLOURS}`];
  series.filter((one) => !one.colour).forEach((one, position) => {
    one.colour = spare[position % spare.length];
    if (!colours.has(one.name)) colours.set(one.name, one.colour);
  });
}

function timeFormat({ start, end }) {
  const hours = (end - start) / 3_600_000;
  if (hours < 0.1) return "%H:%M:%S";
  if (hours < 30) return "%H:%M";
  if (hours < 24 * 7) return "%b %-d<br>%H:%M";
  return hours < 24 * 300 ? "%b %-d" : "%b %Y";
}

// One block for each bucket, so that a lone point has its interval too.
function band(chart, series) {
  const points = series.points.filter((point) => point.interval);
  return {
    type: "bar",
    width: chart.bucket,
    marker: { color: style(series.colour), opacity: 0.16, line: { width: 0 } },
    x: points.map((point) => wallClock(point.time)),
    base: points.map(({ interval }) => interval[0]),
    y: points.map(({ interval }) => interval[1] - interval[0]),
    hoverinfo: "skip",
  };
}

function plotted(chart, type, series) {
  const color = style(series.colour);
  const points = series.points.flatMap((point, index) => {
    // A line breaks where there is no data.
    const isBeforeGap = type !== "bars" && series.points[index + 1]?.time - point.time > 1.5 * chart.bucket;
    return isBeforeGap ? [point, { time: point.time + chart.bucket, value: null, label: "" }] : [point];
  });
  const shape =
    type === "bars"
      ? { type: "bar", width: 0.8 * chart.bucket }
      : { type: "scatter", mode: "lines+markers", line: { color, width: 1.5 }, cliponaxis: false };
  return {
    ...shape,
    marker: { color, size: 3.5, line: { width: 0 } },
    x: points.map((point) => wallClock(point.time)),
    y: points.map((point) => (point.value === null ? null : point.value * scaleOf(chart))),
    customdata: points.map((point) => point.time),
    hovertext: points.map((point) => asText(`${series.name.slice(0, 120)}: ${point.label}`).replace(/; (?=[\d,]+ passed)/, "<br>")),
    hoverinfo: "x+text",
  };
}

export function dataOf(chart, type) {
  const bands = type === "rates" ? chart.series.map((series) => band(chart, series)) : [];
  return [...chart.series.map((series) => plotted(chart, type, series)), ...bands];
}

export function layoutOf(chart, type, element) {
  const { clientWidth: width, clientHeight: height } = element;
  const points = chart.series.flatMap((series) => series.points);
  const values = points.map((point) => point.value);
  const largest = Math.max(...values);
  const scale = { ...AXES[chart.unit], rangemode: "tozero", nticks: 5 };
  if (chart.unit === "number" && largest < 1000) scale.tickformat = "~r";
  if (chart.unit === "number" && largest < 4 && values.every(Number.isInteger)) scale.dtick = 1;
  if (values.every((value) => !value)) scale.range = [0, 1];
  if (type === "rates") {
    const lowest = Math.min(...points.map((point) => point.interval?.[0] ?? point.value ?? 1));
    scale.range = [Math.min(0.9, Math.floor(lowest * 10) / 10), 1];
  }
  const size = 0.8 * parseFloat(getComputedStyle(element).fontSize);
  const font = { family: style("sans"), size, color: style("quiet") };
  const axis = { fixedrange: true, automargin: true, zeroline: false, gridcolor: style("line") };
  return {
    width,
    height,
    font,
    margin: { l: 8, r: 16, t: 8, b: 8, pad: 4 },
    paper_bgcolor: style("card"),
    plot_bgcolor: style("card"),
    barmode: type === "bars" ? "relative" : "overlay",
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: { bordercolor: style("line"), font: { ...font, color: style("ink") } },
    xaxis: {
      ...axis,
      type: "date",
      range: [chart.start, chart.end].map((time) => wallClock(time - chart.bucket / 2)),
      showgrid: false,
      nticks: Math.min(9, Math.round(width / (6 * size))),
      tickangle: 0,
      tickformat: timeFormat(chart),
    },
    yaxis: { ...axis, ...scale },
  };
}
