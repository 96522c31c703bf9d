// Starts the page: its tables, its figures, and the links between its parts.

const TIMELINE_PX = 400;

/** Numbers go largest first, and text from A; a second click turns that round. */
function sortBy(header) {
  header.closest("section").querySelector(".unfold")?.click();
  const body = header.closest("table").tBodies[0], text = (row) => row.cells[header.cellIndex].textContent.trim();
  const value = (row) => parseFloat(text(row).replaceAll(",", "")) || 0;
  const rows = [...body.rows], isNumber = rows.every((row) => /^([-+]?[\d,.]+[ %×]|[-+]?[\d,.]+$|null$|$)/.test(text(row)));
  const falls = header.ariaSort ? header.ariaSort === "ascending" : isNumber;
  rows.sort((a, b) => (isNumber ? value(a) - value(b) : text(a).localeCompare(text(b))) * (falls ? -1 : 1));
  for (const cell of header.parentElement.cells) cell.ariaSort = null;
  header.ariaSort = falls ? "descending" : "ascending";
  body.append(...rows);
}

function showSource(location, goThere) {
  const rows = [...document.querySelectorAll("[data-line]")];
  for (const row of rows) row.classList.toggle("current", row.dataset.line === location);
  const row = rows.find((candidate) => candidate.dataset.line === location);
  if (!row) return;
  row.closest("details").open = true;
  row.closest(".listing").scrollTop = row.offsetTop - 160;
  if (goThere) arriveAt(row, "center");
}

/** The focus goes with the view, so that Tab goes on from there. */
function arriveAt(element, block = "start") {
  if (!element) return;
  const folded = element.closest("details");
  if (folded) folded.open = true;
  element.scrollIntoView({ block });
  if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** Each jump is an entry in the browser's history, so that Back returns to where it began. */
let places = [], current = history.state?.place ?? 0;

function notePlace() {
  places[current] = { y: scrollY, focus: document.activeElement, view: controls?.view() };
}

function jump(go) {
  notePlace();
  history.replaceState({ place: current }, "");
  places.length = ++current;
  history.pushState({ place: current }, "");
  go();
}

function returnTo(place) {
  if (!place) return;
  if (place.view) controls.restore(place.view);
  scrollTo(0, place.y);
  (place.focus?.isConnected ? place.focus : controls?.main.cover)?.focus({ preventScroll: true });
}

/** The places also last while another page is open, unless this one was written anew in between. */
function followHistory() {
  const key = `aicprof ${location.href}`, version = document.getElementById("page-data").textContent.length;
  history.scrollRestoration = "manual";
  window.addEventListener("popstate", (event) => {
    notePlace();
    current = event.state?.place ?? 0;
    returnTo(places[current]);
  });
  const save = () => {
    notePlace();
    withStorage((storage) => storage.setItem(key, JSON.stringify({ version, places: places.map((place) => place && { ...place, focus: null }) })));
  };
  // They are saved along the way too, so that not all depends on a write while the page is closing.
  for (const type of ["click", "keyup", "popstate", "pagehide"]) window.addEventListener(type, save);
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  const saved = withStorage((storage) => JSON.parse(storage.getItem(key)));
  if (saved?.version === version) returnTo((places = saved.places)[current]);
}

/** A browser may refuse storage, as within a notebook's frame. The page then only forgets its places. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function showAllRows(button) {
  const rows = button.parentElement.querySelectorAll("tr[hidden]");
  for (const row of rows) row.hidden = false;
  button.parentElement.querySelector(".scroll").classList.add("whole");
  if (button === document.activeElement) arriveAt(rows[0], "nearest");
  button.remove();
}

/** Bokeh makes each canvas a stop for Tab, though no key does anything there. */
function skipOnTab(root) {
  for (const element of root.querySelectorAll("*")) {
    if (element.matches(".bk-events")) element.tabIndex = -1;
    if (element.shadowRoot) skipOnTab(element.shadowRoot);
  }
}

async function startFigures({ figures, timelines }) {
  if (!window.Bokeh) return null;
  const item = { docid: "page", roots: figures.roots, root_ids: Object.keys(figures.roots) };
  const [, ...bars] = await Promise.all([Bokeh.embed.embed_items({ page: figures.document }, [item]), ...timelines.map(Bars.of)]);
  skipOnTab(document);
  shareScales(bars);
  const mostPx = bars.length > 1 ? TIMELINE_PX * 0.6 : TIMELINE_PX;
  const views = bars.map((ofSide, index) => new Timeline(ofSide, index, timelines[index].title, Bokeh.documents[0], mostPx));
  return views.length ? new Controls(views, showSource, jump) : null;
}

const costly = document.querySelector(".listing [data-timeline]");
if (costly) costly.closest(".listing").scrollTop = costly.offsetTop - 60;
const controls = await startFigures(PAGE);

function follow(event) {
  const target = event.target.closest("[data-source], [data-timeline], .sortable th, .unfold, a[href^='#']");
  if (!target || event.defaultPrevented) return;
  event.preventDefault(); // within a notebook's frame, an anchor would load the notebook
  if (target.matches("th")) return sortBy(target);
  if (target.matches(".unfold")) return showAllRows(target);
  const { source, timeline, show } = target.dataset;
  jump(() => {
    if (source) return showSource(source, true);
    if (!controls || !(timeline || show)) return arriveAt(document.getElementById(target.getAttribute("href")?.slice(1)));
    document.getElementById("timeline").scrollIntoView();
    controls.showTarget(show ?? "line", timeline ?? target.dataset.target, timeline ?? target.textContent);
  });
}

document.addEventListener("click", follow);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("tr")) follow(event);
});
followHistory();
requestAnimationFrame(() => (document.body.dataset.ready = "true"));
