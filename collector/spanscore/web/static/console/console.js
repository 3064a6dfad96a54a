// Ctrl-Enter runs the query. A column's name can be searched for, and put in the query.

const editor = document.getElementById("sql");
editor.setSelectionRange(editor.value.length, editor.value.length);

editor.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  editor.form.requestSubmit();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-previews]")) document.getElementById("preview").click();
});

document.querySelector(".schema").addEventListener("click", ({ target }) => {
  const column = target.closest("button");
  if (!column) return;
  editor.setRangeText(column.value, editor.selectionStart, editor.selectionEnd, "end");
  editor.focus();
});

document.getElementById("find").addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const table of document.querySelectorAll(".schema details")) {
    const isNamed = table.dataset.name.includes(wanted);
    for (const column of table.querySelectorAll("button")) {
      column.hidden = !isNamed && !column.value.includes(wanted);
    }
    table.hidden = !table.querySelector("button:not([hidden])");
    table.open = !isNamed;
  }
});
