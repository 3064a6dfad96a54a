// A range of one's own is typed in the reader's time zone, and goes into the address in UTC.

import { wallClock } from "../times.js";

function localise() {
  for (const input of document.querySelectorAll("#custom-range [type=datetime-local]:not([data-local])")) {
    input.value = wallClock(Date.parse(`${input.defaultValue}Z`)).slice(0, 19);
    input.dataset.local = "";
  }
}

document.addEventListener("formdata", ({ target: form, formData }) => {
  for (const input of form.querySelectorAll("[data-local]")) {
    if (input.value) formData.set(input.name, new Date(input.value).toISOString().replace(".000", ""));
  }
});
document.addEventListener("updated", localise);
localise();
