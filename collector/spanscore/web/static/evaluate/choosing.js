// Takes dropped files, and refuses too many or too large ones before they are sent.

const input = document.getElementById("files");

function check() {
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  const tooMuch = bytes > Number(input.dataset.bytes) || input.files.length > Number(input.dataset.count);
  input.setCustomValidity(tooMuch ? input.dataset.refusal : "");
  input.reportValidity();
}

input.addEventListener("change", check);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  input.files = event.dataTransfer.files;
  check();
  input.form.requestSubmit();
});
