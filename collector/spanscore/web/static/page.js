// What every page does.

import { keepUpdated } from "./live.js";
import "./menus.js";
import { localiseTimes } from "./times.js";

localiseTimes(document);
keepUpdated();

// A form marked `data-submits` is sent as soon as one of its choices changes.
document.addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=checkbox]") && target.form?.matches("[data-submits]")) {
    target.form.requestSubmit();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Empty fields would only clutter an address that is meant to be shared.
document.addEventListener("formdata", ({ target: form, formData }) => {
  if (form.getAttribute("method") === "post") return;
  for (const name of new Set(formData.keys())) {
    if (formData.getAll(name).every((value) => value === "")) formData.delete(name);
  }
});
