// The list's buttons wait for enough ticks.

function countTicks() {
  const ticked = document.querySelectorAll("[data-ticks] :checked").length;
  for (const button of document.querySelectorAll("[data-ticks] [data-least]")) {
    const { least, most = Infinity } = button.dataset;
    button.disabled = ticked < Number(least) || ticked > Number(most);
  }
}

countTicks();
addEventListener("pageshow", countTicks);
for (const event of ["change", "updated"]) document.addEventListener(event, countTicks);
