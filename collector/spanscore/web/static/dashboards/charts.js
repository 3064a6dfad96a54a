// Draws each .chart from its `data-chart`, in the colours of the style sheet.

const OUTCOMES = ["passed", "failed", "error", "skipped", "unscored"];
const SERIES_COLOURS = 4;
const AXES = {
  number: { tickformat: "~s" },
  ms: { ticksuffix: " s", tickformat: "~r", scale: 0.001 },
  usd: { tickprefix: "$", tickformat: ",~r" },
};
const dark = matchMedia("(prefers-color-scheme: dark)");
const drawn = new WeakMap();

const style = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Plotly reads tags and entities in labels.
const asText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

// Plotly knows no time zones, so it is given the reader's wall-clock time.
const wallClock = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString();

function timeFormat({ start, end }) {
  const hours = (end - start) / 3_600_000;
  if (hours < 0.1) return "%H:%M:%S";
  if (hours < 30) return "%H:%M";
  if (hours < 24 * 7) return "%b %-d<br>%H:%M";
  return hours < 24 * 300 ? "%b %-d" : "%b %Y";
}

function plotted(chart, type, series, position, scale) {
  const isOutcome = OUTCOMES.includes(series.name);
  const color = style(isOutcome ? series.name : `series-${(position % SERIES_COLOURS) + 1}`);
  const points = chart.times.flatMap((time, index) => {
    const value = series.values[index];
    const point = { time, y: value === null ? null : value * scale, label: series.labels[index] };
    // A line breaks where there is no data.
    const isBeforeGap = type === "lines" && chart.times[index + 1] - time > 1.5 * chart.bucket;
    return isBeforeGap ? [point, { time: time + chart.bucket, y: null, label: "" }] : [point];
  });
  const shape =
    type === "lines"
      ? { type: "scatter", mode: "lines+markers", line: { color, width: 1.5 } }
      : { type: "bar", width: 0.8 * chart.bucket };
  return {
    ...shape,
    marker: { color, size: 3.5, line: { width: 0 } },
    x: points.map((point) => wallClock(point.time)),
    y: points.map((point) => point.y),
    hovertext: points.map((point) => asText(`${series.name}: ${point.label}`)),
    hoverinfo: "x+text",
  };
}

function draw(element) {
  const { clientWidth: width, clientHeight: height } = element;
  const state = [element.dataset.chart, width, height, dark.matches].join();
  if (drawn.get(element) === state) return;
  drawn.set(element, state);

  const chart = JSON.parse(element.dataset.chart);
  const { scale = 1, ...ticks } = AXES[chart.unit];
  const values = chart.series.flatMap((series) => series.values);
  const largest = Math.max(...values);
  if (chart.unit === "number" && largest < 1000) ticks.tickformat = "~r";
  if (chart.unit === "number" && largest < 4 && values.every(Number.isInteger)) ticks.dtick = 1;
  const size = 0.8 * parseFloat(getComputedStyle(element).fontSize);
  const font = { family: style("sans"), size, color: style("quiet") };
  const axis = { fixedrange: true, automargin: true, zeroline: false, gridcolor: style("line") };
  const range = [chart.start, chart.end].map((time) => wallClock(time - chart.bucket / 2));
  const layout = {
    width,
    height,
    font,
    margin: { l: 8, r: 8, t: 8, b: 8, pad: 4 },
    paper_bgcolor: style("card"),
    plot_bgcolor: style("card"),
    barmode: "stack",
    showlegend: false,
    hovermode: "x unified",
    hoverlabel: { bordercolor: style("line"), font: { ...font, color: style("ink") } },
    xaxis: {
      ...axis,
      type: "date",
      range,
      showgrid: false,
      nticks: Math.min(9, Math.round(width / (6 * size))),
      tickangle: 0,
      tickformat: timeFormat(chart),
    },
    yaxis: { ...axis, ...ticks, rangemode: "tozero", nticks: 5 },
  };
  const data = chart.series.map((series, position) =>
    plotted(chart, element.dataset.type, series, position, scale),
  );
  Plotly.react(element, data, layout, { displayModeBar: false });
}

export function drawCharts() {
  if (window.Plotly) document.querySelectorAll(".chart").forEach(draw);
}

document.getElementById("plotly").addEventListener("load", drawCharts);
dark.addEventListener("change", drawCharts);
addEventListener("resize", drawCharts);
document.addEventListener("updated", drawCharts);
drawCharts();
