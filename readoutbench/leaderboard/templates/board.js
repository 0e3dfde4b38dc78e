"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const now = heading.getAttribute("aria-sort");
  const order = now ? (now === "ascending" ? "descending" : "ascending") : heading.dataset.first;
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((one, other) => {
    const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex].dataset);
    if ("text" in a) return sign * a.text.localeCompare(b.text, "en", { numeric: true });
    // A missing score goes last in either order.
    if (!("value" in a && "value" in b)) return ("value" in b) - ("value" in a);
    return sign * (a.value - b.value);
  });
  table.tBodies[0].append(...rows);
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
}

const form = document.getElementById("filters");
const sections = [...document.querySelectorAll("section")];

function filter() {
  const words = form.elements.model.value.toLowerCase().split(/\s+/);
  for (const section of sections) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const text = row.querySelector(".model").textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    const other = (select) => select.value && select.value !== section.dataset[select.name];
    section.hidden = rows.every((row) => row.hidden) || [...form.querySelectorAll("select")].some(other);
  }
  document.body.classList.toggle("no-scenarios", !form.elements.scenarios.checked);
  document.getElementById("nothing").hidden = sections.some((section) => !section.hidden);
}

for (const heading of document.querySelectorAll("th[data-first]")) {
  heading.addEventListener("click", () => sortBy(heading));
}
form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("pageshow", filter);
form.hidden = false;
filter();
