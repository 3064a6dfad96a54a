// Shows each <time> in the reader's own time zone.

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const day = { year: "numeric", month: "short", day: "numeric" };
const formats = {
  clock: new Intl.DateTimeFormat(undefined, clock),
  long: new Intl.DateTimeFormat(undefined, { ...day, ...clock }),
  zoned: new Intl.DateTimeFormat(undefined, { ...day, ...clock, timeZoneName: "short" }),
};

// For what knows no time zones: Plotly, and a field for a date and time.
export const wallClock = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString();

export function localiseTimes(root) {
  const today = new Date().toDateString();
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.getAttribute("datetime"));
    const short = time.toDateString() === today ? formats.clock : formats.long;
    element.textContent = (formats[element.dataset.style] ?? short).format(time);
  }
}
