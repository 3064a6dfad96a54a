// Single keys, outside of fields: those that are given, and any element's `data-key`.

export function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const marked = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    const action = actions[event.key] ?? (marked && (() => use(marked)));
    if (action && action(event) !== false) event.preventDefault();
  });
}

function use(element) {
  if (element.matches("input")) element.focus();
  else element.click();
}
