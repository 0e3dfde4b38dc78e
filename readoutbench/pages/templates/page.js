// What every page does: it offers its commands for copying, tells of columns that are out of view, and hands the
// chosen readout on to the next page.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function offerCopy(command) {
  const button = element("button", "Copy");
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(command.querySelector("pre").textContent);
    button.textContent = "Copied";
  });
  command.append(button);
}

// The width that is left for scores, beside the names that stay in view.
const room = (box) => box.clientWidth - box.querySelector("thead th").offsetWidth;

function tellOfColumns(box) {
  const right = box.getBoundingClientRect().right;
  const columns = all("thead th[scope=col]:not(:first-child)", box).map((one) => one.getBoundingClientRect());
  const shown = columns.filter((column) => column.width);
  const before = shown.filter((column) => column.left < right - room(box) - 2).length;
  const after = shown.filter((column) => column.right > right + 2).length;
  const bar = box.previousElementSibling;
  const [back, on] = bar.children;
  bar.hidden = !before && !after;
  back.hidden = !before;
  on.hidden = !after;
  back.textContent = `\u2190 ${before} more`;
  on.textContent = `${after} more column${after === 1 ? "" : "s"} \u2192`;
}

function watchColumns(box) {
  const [back, on] = box.previousElementSibling.children;
  back.addEventListener("click", () => box.scrollBy(-room(box), 0));
  on.addEventListener("click", () => box.scrollBy(room(box), 0));
  box.addEventListener("scroll", () => tellOfColumns(box));
}

// A link that names a readout itself keeps that one.
function carryReadout() {
  const readout = new URLSearchParams(location.search).get("readout");
  if (!readout) return;
  for (const link of all("a[href*='.html']:not([href*='?'], [href*='manual/'], [href*='://']), a[data-carries]")) {
    link.dataset.carries = "";
    link.search = new URLSearchParams({ readout });
  }
}

function pageChanged() {
  all(".scroll").forEach(tellOfColumns);
  carryReadout();
}

window.addEventListener("resize", pageChanged);
document.addEventListener("DOMContentLoaded", () => {
  // A browser has a clipboard only for files and secure addresses. Elsewhere a click selects the command.
  if (navigator.clipboard) all(".command").forEach(offerCopy);
  all(".scroll").forEach(watchColumns);
  pageChanged();
});
