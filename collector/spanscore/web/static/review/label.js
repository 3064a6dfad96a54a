// Answering by keyboard, and sending an answer until the server has it.

const RETRY_MS = 1000;
const form = document.getElementById("answers");
const tasks = [...(form?.querySelectorAll("[data-task]") ?? [])];
let current = 0;
let isSending = false;

function turnTo(place) {
  current = place;
  tasks.forEach((task, at) => task.toggleAttribute("data-current", at === place));
}

function goOn() {
  if (current + 1 >= tasks.length) return form.requestSubmit();
  turnTo(current + 1);
  tasks[current].querySelector("input, textarea").focus();
}

function answerOf(task) {
  const ticked = [...task.querySelectorAll(":checked")].map((box) => box.value);
  if (task.dataset.type === "labels") return ticked;
  return ticked[0] ?? task.querySelector("textarea, [type=number]")?.value ?? "";
}

async function send(body) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body };
  for (;;) {
    const response = await fetch(form.action, request).catch(() => null);
    if (response && response.status < 500) return response;
    trouble.textContent = "Not saved yet: the server does not answer. Keep this page open.";
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function save(event) {
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  const { item, rater } = form.dataset;
  const given = Object.fromEntries(tasks.map((task) => [task.dataset.task, answerOf(task)]));
  const answers = event.submitter?.name === "skip" ? null : given;
  const response = await send(JSON.stringify({ item, rater, answers, note: form.note.value }));
  isSending = false;
  if (response.ok) {
    form.inert = true;
    location.assign(`${form.action}&${new URLSearchParams({ after: item })}`);
  } else {
    trouble.textContent = (await response.json().catch(() => ({}))).error ?? response.statusText;
  }
}

function onKey(event) {
  const { key, target } = event;
  if (isSending || form.inert || event.repeat || event.altKey) return;
  const isTyping = target.matches("textarea, [type=number]");
  const box = tasks[current]?.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") form.requestSubmit();
  } else if (key === "Enter" && !target.matches("a, button, summary, textarea")) {
    event.preventDefault();
    goOn();
  } else if (key === "s" && !isTyping) {
    form.requestSubmit(form.skip);
  } else if (box && !isTyping) {
    event.preventDefault();
    box.click();
    if (box.type === "radio") goOn();
  }
}

const trouble = document.getElementById("trouble");
if (form) {
  turnTo(0);
  tasks[0]?.querySelector("textarea, [type=number]")?.focus({ preventScroll: true });
  form.addEventListener("submit", save);
  document.addEventListener("keydown", onKey);
  tasks.forEach((task, place) => task.addEventListener("focusin", () => turnTo(place)));
  addEventListener("beforeunload", (event) => isSending && event.preventDefault());
  addEventListener("pageshow", () => (form.inert = false));
}
