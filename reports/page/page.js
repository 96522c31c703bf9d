// Starts the page: its theme, its tables, its figures, and the links between its parts.

const TIMELINE_PX = 400;

function followTheme() {
  const root = document.documentElement;
  document.getElementById("theme").onclick = () => {
    const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = isDark ? "light" : "dark";
  };
}

/** Numbers go largest first, and text from A; a second click turns that round. */
function sortBy(header) {
  const body = header.closest("table").tBodies[0], text = (row) => row.cells[header.cellIndex].textContent.trim();
  const value = (row) => parseFloat(text(row).replaceAll(",", "")) || 0;
  const rows = [...body.rows], isNumber = rows.every((row) => /^([-+]?[\d,.]+[ %×]|[-+]?[\d,.]+$|null$|$)/.test(text(row)));
  const falls = header.ariaSort ? header.ariaSort === "ascending" : isNumber;
  rows.sort((a, b) => (isNumber ? value(a) - value(b) : text(a).localeCompare(text(b))) * (falls ? -1 : 1));
  for (const each of header.parentElement.cells) each.ariaSort = null;
  header.ariaSort = falls ? "descending" : "ascending";
  body.append(...rows);
}

function showSource(location, goThere) {
  const rows = [...document.querySelectorAll("[data-line]")];
  for (const row of rows) row.classList.toggle("current", row.dataset.line === location);
  const row = rows.find((each) => each.dataset.line === location);
  if (!row) return;
  row.closest("details").open = true;
  row.closest(".listing").scrollTop = row.offsetTop - 160;
  if (goThere) row.scrollIntoView({ block: "center" });
}

async function startFigures({ figures, timelines }) {
  if (!window.Bokeh) return null;
  const item = { docid: "page", roots: figures.roots, root_ids: Object.keys(figures.roots) };
  const [, ...bars] = await Promise.all([Bokeh.embed.embed_items({ page: figures.document }, [item]), ...timelines.map(Bars.of)]);
  const mostPx = bars.length > 1 ? TIMELINE_PX * 0.6 : TIMELINE_PX;
  const views = bars.map((each, index) => new Timeline(each, index, timelines[index].title, Bokeh.documents[0], mostPx));
  return views.length ? new Controls(views, showSource) : null;
}

followTheme();
const costly = document.querySelector(".listing [data-timeline]");
if (costly) costly.closest(".listing").scrollTop = costly.offsetTop - 60;
const controls = await startFigures(JSON.parse(document.getElementById("page-data").textContent));

function follow(event) {
  const target = event.target.closest("[data-source], [data-timeline], .sortable th, a[href^='#']");
  if (!target || event.defaultPrevented) return;
  event.preventDefault(); // within a notebook's frame, an anchor would load the notebook
  if (target.dataset.source) showSource(target.dataset.source, true);
  else if (target.matches("th")) sortBy(target);
  else if (target.dataset.timeline && controls) {
    controls.showLine(target.dataset.timeline);
    document.getElementById("timeline").scrollIntoView();
  } else document.getElementById(target.getAttribute("href")?.slice(1))?.scrollIntoView();
}
document.addEventListener("click", follow);
document.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("tr") && follow(event));
requestAnimationFrame(() => (document.body.dataset.ready = "true"));
