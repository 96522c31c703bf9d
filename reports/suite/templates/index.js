// The index of a suite: it sorts and filters the cases, and reads the plots of their history.

const table = document.querySelector("#cases table"), headers = [...table.tHead.rows[0].cells], rows = [...table.tBodies[0].rows];
const search = document.getElementById("search"), choices = [...document.querySelectorAll("[data-only]")];
const plots = new Map([...document.querySelectorAll("figure")].map((figure) => [figure.dataset.case, figure]));
const collator = new Intl.Collator(document.documentElement.lang, { numeric: true });
const sortsBySize = (header) => !header.matches(".words");

/** The view is kept in the browser's history, so that Back from a report returns to it. */
const view = { words: "", only: "", column: null, falls: false, ...history.state };

function keepView() {
  history.replaceState(view, "");
}

function filter() {
  const words = view.words.toLowerCase().split(/\s+/), shown = document.getElementById("shown");
  if (!choices.some((choice) => choice.dataset.only === view.only)) view.only = "";
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word)) || (view.only !== "" && !(view.only in row.dataset));
    plots.get(row.dataset.case)?.toggleAttribute("hidden", row.hidden);
  }
  for (const choice of choices) choice.ariaPressed = choice.dataset.only === view.only;
  shown.textContent = shown.dataset.text.replace("{shown}", rows.filter((row) => !row.hidden).length).replace("{total}", rows.length);
}

/** A case with no value comes last, in both directions. */
function sort() {
  const header = headers[view.column];
  if (!header) return;
  const value = (row) => row.cells[view.column]?.dataset.value;
  const compare = sortsBySize(header) ? (a, b) => a - b : collator.compare;
  const sorted = rows.filter((row) => value(row) !== undefined).sort((a, b) => compare(value(a), value(b)) * (view.falls ? -1 : 1));
  for (const row of [...sorted, ...rows.filter((row) => value(row) === undefined)]) {
    table.tBodies[0].append(row);
    const plot = plots.get(row.dataset.case);
    plot?.parentElement.append(plot);
  }
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = view.falls ? "descending" : "ascending";
}

function change(values, apply) {
  Object.assign(view, values);
  apply();
  keepView();
}

/** Tells the time and the commit below the plot: at first the last, then that of the pointer or the keys. */
function followPlot(figure, { commits, noTime, failed }) {
  const times = JSON.parse(figure.dataset.times), failures = JSON.parse(figure.dataset.failed), last = times.length - 1;
  const svg = figure.querySelector("svg"), [time, commit] = figure.querySelector(".reading").children;
  let current;
  const read = (number) => {
    current = Math.max(0, Math.min(last, number));
    const us = times[current]?.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
    time.textContent = (us ? `${us} µs` : noTime) + (failures.includes(current) ? ` · ${failed}` : "");
    commit.textContent = commits[current];
    svg.querySelector(".cursor").setAttribute("d", `M${current} -8v116`);
    figure.ariaValueNow = current;
    figure.ariaValueText = `${time.textContent} ${commit.textContent}`;
  };
  svg.onpointermove = svg.onpointerdown = (event) => {
    const box = svg.getBoundingClientRect();
    read(Math.floor(((event.clientX - box.left) / box.width) * times.length));
  };
  figure.onkeydown = (event) => {
    const number = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: last }[event.key];
    if (number === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(number);
  };
  read(last);
}

search.oninput = () => change({ words: search.value }, filter);
for (const choice of choices) choice.onclick = () => change({ only: choice.dataset.only }, filter);
for (const [column, header] of headers.entries()) {
  header.onclick = () => change({ column, falls: view.column === column ? !view.falls : sortsBySize(header) }, sort);
}
window.addEventListener("hashchange", keepView);
document.addEventListener("click", (event) => {
  const target = document.getElementById(event.target.closest("a[href^='#']")?.hash.slice(1));
  target?.closest("details")?.setAttribute("open", "");
});

search.value = view.words;
filter();
sort();
const historyData = JSON.parse(document.getElementById("history-data")?.textContent ?? "null");
for (const figure of plots.values()) followPlot(figure, historyData);
document.body.dataset.ready = "true";
