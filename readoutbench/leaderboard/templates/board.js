// Searching, sorting and comparing the tables of a page. The address holds the whole view, so a reload or a
// shared link shows the same. `all`, `element` and `pageChanged` come from page.js.
"use strict";

const form = document.getElementById("filters");
const panel = document.getElementById("difference");
const comparisons = JSON.parse(document.getElementById("comparisons").textContent);
const sections = all("section[data-readout]");
const lines = all("tr[data-line]");
const state = new URLSearchParams(location.search);
const readoutOf = (line) => line.closest("section").dataset.readout;

// A line's key is its name under every readout, so ticks follow the readout. Namesakes are numbered.
const keys = new Map();
const namesakes = new Map();
for (const line of lines) {
  const place = JSON.stringify([readoutOf(line), line.dataset.name]);
  const number = (namesakes.get(place) ?? 0) + 1;
  namesakes.set(place, number);
  keys.set(line, number === 1 ? line.dataset.name : `${line.dataset.name} #${number}`);
}

function change(name, ...values) {
  state.delete(name);
  for (const value of values.filter(Boolean)) state.append(name, value);
  history.replaceState(null, "", location.pathname + (state.size ? `?${state}` : ""));
  show();
}

function toggle(name, value, most = Infinity) {
  const now = state.getAll(name);
  const next = now.includes(value) ? now.filter((one) => one !== value) : [...now, value];
  change(name, ...next.slice(-most));
}

// Searching.

// Only letters and digits count, so "ResNet-50" finds resnet50.
const bare = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const bareNames = new Map(lines.map((line) => [line, bare(line.dataset.name)]));

// Commas part the names, and so do spaces where no name holds the whole phrase.
function searchTerms() {
  const names = [...bareNames.values()];
  const parted = (text, by) => (names.some((name) => name.includes(bare(text))) ? [text] : text.split(by));
  const phrases = parted(state.get("model") ?? "", /,| vs\.? /i);
  return phrases.flatMap((phrase) => parted(phrase, /\s+/)).map(bare).filter(Boolean);
}

// For a line, the number of the first term that it fits, or -1.
function matcher(terms) {
  if (!terms.length) return () => 0;
  // Among several terms, a whole name means that model alone: "step 10" is not "step 100".
  const whole = new Set(terms.length > 1 ? bareNames.values() : []);
  const fits = (term, name) => (whole.has(term) ? name === term : name.includes(term));
  return (line) => terms.findIndex((term) => fits(term, bareNames.get(line)));
}

// Sorting.

// An order of two lines. A missing score goes last in either direction.
function orderBy(button, sign) {
  const column = button?.parentElement.cellIndex;
  if (button?.dataset.sort === "name") {
    return (a, b) => sign * a.dataset.name.localeCompare(b.dataset.name, "en", { numeric: true });
  }
  // Lines are written in the order of their ranks.
  if (!column) return (a, b) => sign * (a.dataset.line - b.dataset.line);
  return (a, b) => {
    const [ours, theirs] = [a, b].map((line) => line.cells[column].dataset);
    return ("value" in theirs) - ("value" in ours) || sign * (ours.value - theirs.value) || 0;
  };
}

function sort(table) {
  const button = all("[data-sort]", table).find((one) => one.dataset.sort === state.get("sort"));
  const direction = button && state.get("order") !== "ascending" ? "descending" : "ascending";
  for (const marked of all("[aria-sort], [data-order]", table)) {
    marked.removeAttribute("aria-sort");
    marked.removeAttribute("data-order");
  }
  button?.parentElement.setAttribute("aria-sort", direction);
  button?.setAttribute("data-order", direction);

  const order = orderBy(button, direction === "ascending" ? 1 : -1);
  const isScene = (body) => body.classList.contains("scene");
  const bodies = [...table.tBodies].sort((a, b) => isScene(a) - isScene(b) || order(a.rows[0], b.rows[0]));
  if (bodies.some((body, place) => body !== table.tBodies[place])) table.tFoot.before(...bodies);
}

function offerDownloads(section) {
  const written = JSON.parse(section.querySelector("script").textContent);
  const numbers = all("tr[data-line]:not([hidden])", section).map((line) => line.dataset.line);
  for (const link of all("a[download]", section)) {
    const parts = written[link.download.split(".").pop()].at(state.has("scenarios") ? -1 : 0);
    const text = parts.map((part) => part.head + numbers.map((n) => part.lines[n]).join("") + part.foot);
    link.href = `data:text/plain;charset=utf-8,${encodeURIComponent(text.join(""))}`;
  }
}

// Comparing.

// By the key of each score that a line has tests for, its place in them.
function places(line) {
  const pairs = all("[data-pair]", line).map((cell) => cell.dataset.pair.split(/\/(?=\d+$)/));
  return new Map(pairs.map(([key, place]) => [key, Number(place)]));
}

// One score, at place `a` minus place `b`. `winner` is 0 or 1 where the difference is clear.
function difference(score, a, b) {
  const [stored, lower, upper, p] = score.pairs[Math.max(a, b)][Math.min(a, b)];
  if (stored === null) return { name: score.name, text: "undefined" };
  const [value, low, high] = a > b ? [stored, lower, upper] : [-stored, -upper, -lower];
  const signed = (number) => `${number > 0 ? "+" : ""}${number.toFixed(3)}`;
  if (p === null) return { name: score.name, text: signed(value) };
  const chance = p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`;
  const found = { name: score.name, text: `${signed(value)} [${signed(low)}, ${signed(high)}], ${chance}`, tested: true };
  if (p < comparisons.level) found.winner = score.sign * value > 0 ? 0 : 1;
  return found;
}

function verdict(names, found) {
  const tested = found.filter((one) => one.tested);
  if (!found.length) return "They share no test items.";
  if (!tested.length) return "These results allow no test.";
  const wins = names.map((_, side) => tested.filter((one) => one.winner === side).length);
  if (!wins[0] && !wins[1]) return `No clear difference between ${names[0]} and ${names[1]}.`;
  if (tested.length === 1) return `${names[tested[0].winner]} does better than ${names[1 - tested[0].winner]}.`;
  const sentences = names.flatMap((name, side) =>
    wins[side] ? [`${name} does better in ${wins[side]} of ${tested.length} scores.`] : []);
  if (wins[0] + wins[1] < tested.length) sentences.push("Elsewhere there is no clear difference.");
  return sentences.join(" ");
}

function describe(names, one) {
  const words = one.winner === undefined ? "no clear difference" : `${names[one.winner]} does better`;
  const value = element("dd", one.text, one.winner === undefined ? "" : "sure");
  return [element("dt", one.name), value, element("dd", one.tested ? words : "not tested", "words")];
}

// `names` are two, and `pair` has their lines under the chosen readout, where they have any.
function compare(names, pair) {
  const readout = form.elements.readout.selectedOptions[0].text;
  const absent = names.filter((_, side) => !pair[side]);
  let found = [];
  if (!absent.length) {
    const [ours, theirs] = pair.map(places);
    const shared = [...ours.keys()].filter((key) => theirs.has(key));
    found = shared.map((key) => difference(comparisons.scores[key], ours.get(key), theirs.get(key)));
  }
  panel.querySelector("h3").textContent = `${names.join(" minus ")}, ${readout}`;
  panel.querySelector(".verdict").textContent = absent.length
    ? `There is no result for ${absent.join(" or ")} with the ${readout}.`
    : verdict(names, found);
  panel.querySelector("dl").replaceChildren(...found.flatMap((one) => describe(names, one)));
  const beside = pair.findLast(Boolean)?.closest("section") ?? sections.find((section) => !section.hidden);
  beside?.querySelector(".downloads").after(panel);
}

// Two ticked lines are compared or, failing that, the two that a search for several names finds.
function compareChosen(terms, match) {
  const current = lines.filter((line) => readoutOf(line) === form.elements.readout.value);
  const picks = [...new Set(state.getAll("pick"))];
  const found = current.filter((line) => !line.hidden).sort((a, b) => match(a) - match(b));
  const names = picks.length === 2 || terms.length < 2 ? picks : found.map((line) => keys.get(line));
  panel.hidden = names.length !== 2;
  if (!panel.hidden) compare(names, names.map((name) => current.find((line) => keys.get(line) === name)));
}

// Showing the state.

function showForm() {
  const { model, readout, scenarios } = form.elements;
  if (model.value !== (state.get("model") ?? "")) model.value = state.get("model") ?? "";
  readout.selectedIndex = Math.max(0, [...readout.options].findIndex((one) => one.value === state.get("readout")));
  if (scenarios) scenarios.checked = state.has("scenarios");
  document.body.classList.toggle("no-scenarios", !state.has("scenarios"));
  for (const part of all("[data-readout]")) part.hidden = part.dataset.readout !== readout.value;
}

function showLine(line, match) {
  const main = line.parentElement.rows[0];
  const isOpen = state.getAll("open").includes(keys.get(main));
  const isPicked = state.getAll("pick").includes(keys.get(line));
  // A variant stays folded while its model is in view.
  const isFound = line !== main && match(main) >= 0 ? isOpen : match(line) >= 0;
  line.hidden = !(isFound || isPicked);
  line.querySelector("input").checked = isPicked;
  line.querySelector(".fold")?.setAttribute("aria-expanded", isOpen);
}

function showSection(section) {
  const names = all("tr[data-line]:not([hidden])", section).map((line) => line.dataset.name);
  section.hidden = !names.length;
  for (const mark of all("[data-row]", section)) mark.toggleAttribute("hidden", !names.includes(mark.dataset.row));
  for (const chart of all("[data-chart]", section)) chart.hidden = !chart.querySelector("[data-row]:not([hidden])");
  sort(section.querySelector("table"));
  offerDownloads(section);
}

function show() {
  showForm();
  const terms = searchTerms();
  const match = matcher(terms);
  for (const line of lines) showLine(line, match);
  sections.filter((section) => !section.hidden).forEach(showSection);
  document.getElementById("nothing").hidden = sections.some((section) => !section.hidden);
  compareChosen(terms, match);
  pageChanged();
}

form.addEventListener("input", ({ target }) => {
  if (target.tagName !== "INPUT") return;
  change(target.name, target.type === "checkbox" && !target.checked ? "" : target.value);
});
form.elements.readout.addEventListener("change", ({ target }) => change("readout", target.value));
form.addEventListener("submit", (event) => event.preventDefault());
panel.querySelector("button").addEventListener("click", () => {
  state.delete("model");
  change("pick");
});
for (const button of all("[data-sort]")) {
  button.addEventListener("click", () => {
    const reversed = { ascending: "descending", descending: "ascending" }[button.dataset.order];
    state.set("order", reversed ?? button.dataset.first);
    change("sort", button.dataset.sort);
  });
}
for (const line of lines) {
  line.querySelector(".fold")?.addEventListener("click", () => toggle("open", keys.get(line)));
  line.querySelector("input").addEventListener("change", () => {
    toggle("pick", keys.get(line), 2);
    if (!panel.hidden) panel.scrollIntoView({ block: "nearest" });
  });
}
for (const control of all("#filters, .downloads span, .fold, tr input")) control.hidden = false;
window.addEventListener("pageshow", show);
show();
