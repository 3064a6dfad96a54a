// A trace's page: choosing a span without leaving the page, and folding the waterfall.

import { onKeys } from "./keys.js";
import { fetchPart, problemWith } from "./parts.js";

const list = document.querySelector(".spans");
const pane = document.getElementById("span");
const chosenRow = () => list.querySelector("[aria-current]")?.closest("li");
const isBeside = () => pane.offsetLeft > list.offsetLeft + list.offsetWidth / 2;
let loading;

async function choose(spanId) {
  for (const link of list.querySelectorAll(".name:not([tabindex])")) {
    link.removeAttribute("aria-current");
    link.tabIndex = -1;
  }
  const link = list.querySelector(`[data-span="${spanId}"]`);
  link.removeAttribute("tabindex");
  link.setAttribute("aria-current", "true");
  link.focus({ preventScroll: true });
  link.closest("li").scrollIntoView({ block: "nearest" });
  const address = new URL(location);
  address.searchParams.set("span", spanId);
  history.replaceState(null, "", address);

  loading?.abort();
  const { signal } = (loading = new AbortController());
  pane.ariaBusy = "true";
  const part = await fetchPart(`${pane.dataset.address}?span=${spanId}`, signal).catch(problemWith);
  if (signal.aborted) return;
  const opened = new Set([...pane.querySelectorAll(".raw [open]")].map(sectionOf));
  pane.replaceChildren(part);
  for (const each of pane.querySelectorAll(".raw details")) each.open = opened.has(sectionOf(each));
  pane.ariaBusy = "false";
  pane.scrollTop = 0;
}

const sectionOf = (details) => details.firstElementChild.firstChild.textContent;

// The rows are one flat list, so a fold hides the deeper rows that follow it.
function applyFolds() {
  let foldedAt = Infinity;
  for (const row of list.querySelectorAll(".span")) {
    const depth = Number(row.dataset.depth);
    row.hidden = depth > foldedAt;
    if (!row.hidden) foldedAt = row.querySelector("[aria-expanded=false]") ? depth : Infinity;
  }
}

function fold(row, isOpen) {
  row?.querySelector("[aria-expanded]")?.setAttribute("aria-expanded", isOpen);
  applyFolds();
}

function move(by) {
  const rows = [...list.querySelectorAll(":scope > :not([hidden])")];
  const row = rows[rows.indexOf(chosenRow()) + by];
  if (row?.matches(".more")) row.querySelector("button").click();
  else if (row) choose(row.querySelector(".name").dataset.span);
}

document.addEventListener("click", async (event) => {
  const twist = event.target.closest("button.twist");
  if (twist) return fold(twist.closest("li"), twist.ariaExpanded === "false");
  const link = event.target.closest("a[data-span]");
  const isListed = link && list.querySelector(`li:not([hidden]) [data-span="${link.dataset.span}"]`);
  if (!isListed || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await choose(link.dataset.span);
  if (!isBeside()) pane.scrollIntoView();
  else if (!list.contains(link)) pane.scrollIntoView({ block: "nearest" });
});
list.addEventListener("loaded", applyFolds);

const inList = (action) => (event) => list.contains(event.target) && action();
onKeys({
  j: () => move(1),
  k: () => move(-1),
  ArrowDown: inList(() => move(1)),
  ArrowUp: inList(() => move(-1)),
  ArrowLeft: inList(() => fold(chosenRow(), false)),
  ArrowRight: inList(() => fold(chosenRow(), true)),
});

const opening = chosenRow();
if (opening) list.scrollTop = opening.offsetTop - list.offsetTop - list.clientHeight / 3;
else list.querySelector(".name")?.removeAttribute("tabindex");
