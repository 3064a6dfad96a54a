// Lists: selecting rows, moving through them by keyboard, and filters by local time.

import { wallClock } from "../times.js";
import { onKeys } from "./keys.js";

const all = (selector) => [...document.querySelectorAll(selector)];

function showSelection() {
  const [boxes, chosen] = [all("[data-holds]"), all("[data-holds]:checked")];
  for (const bar of all(".selection")) {
    bar.hidden = chosen.length === 0;
    bar.firstElementChild.textContent = `${chosen.length} selected`;
  }
  for (const box of all("[data-all]")) {
    box.checked = chosen.length === boxes.length;
    box.indeterminate = chosen.length > 0 && !box.checked;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) for (const box of all("[data-holds]")) box.checked = target.checked;
  showSelection();
});
addEventListener("pageshow", showSelection); // going back brings the ticks back

const rowInFocus = () => document.activeElement.closest("tbody tr, .turn");

function move(by) {
  const links = all("a.open");
  const at = links.indexOf(rowInFocus()?.querySelector("a.open"));
  links[at < 0 ? 0 : at + by]?.focus();
}

onKeys({
  j: () => move(1),
  k: () => move(-1),
  x: () => rowInFocus()?.querySelector("[data-holds]")?.click(),
});

// The address has an exact time with its zone; the field shows it in the reader's.
for (const field of all("[data-time]")) {
  const exact = field.form.elements[field.dataset.time];
  if (exact.value) field.value = wallClock(Date.parse(exact.value)).slice(0, 19);
  field.addEventListener("input", () => {
    exact.value = field.value && new Date(field.value).toISOString();
  });
}
