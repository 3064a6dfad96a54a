// Single keys, outside of fields: those that are given, and any element's `data-key`.

export function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return closeMenus();
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const marked = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    const action = actions[event.key] ?? (marked && (() => use(marked)));
    if (action && action(event) !== false) event.preventDefault();
  });
  document.addEventListener("click", ({ target }) => target.closest(".menu") || closeMenus());
}

function use(element) {
  if (element.matches("input")) element.focus();
  else element.click();
}

function closeMenus() {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}
