// Numbers the lines of a pack's YAML, marks those with a problem, and goes to one on a click.

const area = document.getElementById("yaml");
const links = [...document.querySelectorAll("[data-line]")];

function numberLines(marked = []) {
  const count = area.value.split("\n").length;
  area.rows = Math.max(16, count + 1);
  const numbers = document.createDocumentFragment();
  for (let line = 1; line <= count; line++) {
    const number = document.createElement(marked.includes(line) ? "mark" : "span");
    number.textContent = line;
    numbers.append(number, "\n");
  }
  area.previousElementSibling.replaceChildren(numbers);
}

function goTo(line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.focus({ preventScroll: true });
  area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  area.previousElementSibling.children[line - 1]?.scrollIntoView({ block: "center" });
}

if (area) {
  numberLines(links.map((link) => Number(link.dataset.line)));
  area.addEventListener("input", () => numberLines());
  for (const link of links) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(Number(link.dataset.line));
    });
  }
}
