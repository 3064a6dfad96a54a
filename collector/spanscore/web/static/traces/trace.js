// On a trace's page, a link to a span opens that span in place.

for (const link of document.querySelectorAll(".scores a")) {
  link.addEventListener("click", () => {
    document.getElementById(link.hash.slice(1)).open = true;
  });
}
