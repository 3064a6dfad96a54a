// Saves a form marked `data-saves` as it is typed in, one request at a time. A choice in a part marked
// `data-rereads` changes the rows, so those parts are fetched again.

const PAUSE_MS = 400;
const RETRY_MS = 3000;
let [edits, savedEdits, timer, rereads, queue] = [0, 0, 0, false, Promise.resolve()];

const theForm = () => document.querySelector("form[data-saves]");
const isSaved = () => savedEdits === edits;

function say(text) {
  const status = document.querySelector(".saved");
  if (status) status.textContent = text;
}

function swapRows(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement.closest("[data-rereads] [name]")?.name;
  for (const part of document.querySelectorAll("[data-rereads]")) {
    part.replaceChildren(...page.getElementById(part.id).childNodes);
  }
  if (page.querySelector(".writing[open]")) document.querySelector(".writing").open = true;
  if (focused) document.getElementsByName(focused)[0]?.focus();
}

async function send() {
  if (isSaved()) return;
  const [form, upTo] = [theForm(), edits];
  const fields = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  const body = new URLSearchParams([...fields, ["then", rereads ? "" : "stay"]]);
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body });
    if (!response.ok) throw new Error(response.statusText);
    const html = await response.text();
    savedEdits = Math.max(savedEdits, upTo);
    if (!isSaved()) return;
    if (rereads && html) swapRows(html);
    rereads = false;
    say("Saved.");
  } catch {
    say("Not saved yet. Trying again…");
    timer = setTimeout(save, RETRY_MS);
  }
}

function save() {
  clearTimeout(timer);
  queue = queue.then(send);
  return queue;
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest("form[data-saves]")) return;
  if (target.name?.startsWith("cell.")) {
    target.name = target.name.replace(/\w+$/, "typed");
    target.nextElementSibling.textContent = "Corrected";
  }
  const changesRows = target.closest("[data-rereads]") !== null;
  rereads ||= changesRows;
  edits++;
  say("Saving…");
  clearTimeout(timer);
  timer = setTimeout(save, changesRows ? 0 : PAUSE_MS);
});

// A pack file is sent as soon as it is chosen, since it could not be saved with the rest.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-saves] [type=file]")) target.form.requestSubmit();
});

// A form that is sent takes all that was typed with it, and a link waits until that is saved.
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  clearTimeout(timer);
  savedEdits = edits;
});
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]");
  if (!link || isSaved() || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  await save();
  location.assign(link.href);
});
addEventListener("beforeunload", (event) => {
  if (isSaved()) return;
  save();
  event.preventDefault();
});
