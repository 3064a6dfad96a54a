// Adds, moves and removes the stages of a form.

const nameOf = (stage) => stage.querySelector("header input");

async function add(editor) {
  const scorer = editor.querySelector(":scope > .toolbar select").value;
  const response = await fetch(`${editor.dataset.url}?${new URLSearchParams({ scorer })}`);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const stage = page.querySelector(".stage");
  const taken = [...editor.querySelectorAll(".stage")].map((each) => nameOf(each).value);
  const name = nameOf(stage);
  for (let number = 2; taken.includes(name.value); number++) {
    name.value = `${name.defaultValue}-${number}`;
  }
  editor.querySelector("ol").append(stage);
  name.focus();
}

document.addEventListener("click", async ({ target: button }) => {
  const [editor, stage] = [button.closest(".stage-editor"), button.closest(".stage")];
  if (button.dataset.stage === "add") {
    await add(editor);
  } else if (button.dataset.stage === "up") {
    stage.previousElementSibling?.before(stage);
    button.focus();
  } else if (button.dataset.stage === "remove") {
    stage.remove();
    editor.querySelector("[data-stage=add]").focus();
  } else {
    return;
  }
  editor.dispatchEvent(new Event("input", { bubbles: true }));
});
