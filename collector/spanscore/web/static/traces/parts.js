// Loads what a page left out. `data-part` on a button or a <details> is the address of some HTML,
// which takes the place of the `.more` around the button or within the <details>.

export async function fetchPart(address, signal) {
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error((await response.json()).error);
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

export function problemWith(error) {
  const words = error instanceof TypeError ? "The server cannot be reached." : error.message;
  const warning = Object.assign(document.createElement("span"), { textContent: words });
  warning.className = "warning";
  warning.role = "alert";
  return warning;
}

async function load(source, place) {
  if (!place || place.ariaBusy === "true") return;
  place.ariaBusy = "true";
  place.querySelector("[role=alert]")?.remove();
  try {
    const part = await fetchPart(source.dataset.part);
    const [parent, hadFocus] = [place.parentElement, place.contains(document.activeElement)];
    const next = part.querySelector(".more > button") ?? part.firstElementChild;
    place.replaceWith(part);
    if (hadFocus && next) {
      if (!next.matches("button")) next.tabIndex = -1;
      next.focus({ preventScroll: true });
    }
    if (source.matches("details")) delete source.dataset.part;
    parent.dispatchEvent(new Event("loaded", { bubbles: true }));
  } catch (error) {
    place.append(problemWith(error));
    place.ariaBusy = "false";
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button[data-part]")) load(target, target.closest(".more"));
});

document.addEventListener(
  "toggle",
  ({ target }) => target.open && target.dataset.part && load(target, target.querySelector(".more")),
  true,
);
