// The list's buttons wait for enough ticks, and a menu closes as menus do.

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

const openMenu = () => document.querySelector(".menu[open]");

document.addEventListener("click", ({ target }) => {
  if (!target.closest(".menu summary")) openMenu()?.removeAttribute("open");
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  openMenu()?.querySelector("summary").focus();
  openMenu()?.removeAttribute("open");
});
