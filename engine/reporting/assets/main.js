// The page's entry point: it builds the header and the views, and switches between the views.

const views = new Map();
views.set("data", { label: "Data", node: dataView() });
if (report.cast.length) {
  views.set("cast", { label: "Cast and samples", node: castView() });
}
if (report.scores || report.ratings || report.curves?.length) {
  views.set("scores", { label: "Training and scores", node: scoresView() });
}

const tabs = element(
  "nav.tabs",
  [...views].map(([name, { label }]) => element("a", { href: `#${name}` }, label)),
);
const main = element("main");
const overview = element("div.overview", report.scores?.verdicts.map(verdictCard), totalsTiles());
let shownView;

function pageHeader() {
  const unlistedCount = report.characters - report.cast.length;
  const previewMessage =
    "This is a preview: a few samples of each character and recipe. " +
    "`rolecast generate` makes the rest.";
  const unfinishedMessage =
    "This is the work of a run that stopped early. Run the same command again to finish it.";
  const unlistedMessage =
    `The page has room for the ${formatNumber(report.cast.length)} thinnest characters. ` +
    `The totals include the other ${formatNumber(unlistedCount)}.`;
  return element(
    "header.top",
    element("p.brand", report.live ? "rolecast review" : "rolecast report"),
    element("h1", report.title),
    report.preview && warning(previewMessage),
    report.unfinished && warning(unfinishedMessage),
    unlistedCount > 0 && warning(unlistedMessage),
    tabs,
    overview,
  );
}

function showViewInAddress() {
  const { view, query } = readAddress();
  const start = report.live && views.has("cast") ? "cast" : "data";
  const name = views.has(view) ? view : start;
  shownView = views.get(name).node;
  document.body.dataset.view = name;
  for (const [index, tabName] of [...views.keys()].entries()) {
    const tab = tabs.children[index];
    tab.classList.toggle("current", tabName === name);
    // The tab leads back to the search that the reader left.
    if (tabName === name && name === "cast") tab.href = rowsAddress(query);
  }
  if (main.firstChild !== shownView) main.replaceChildren(shownView);
  shownView.open?.(query);
  const isFiltering = document.activeElement.closest(".filters");
  if (!isFiltering && tabs.getBoundingClientRect().top < 0) tabs.scrollIntoView();
}

function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const field = event.target.closest("input, textarea, select");
  if (field && event.key === "Escape") field.blur();
  const isTyping = field && (field.tagName !== "SELECT" || event.key !== "/");
  if (!isTyping && shownView.onKey?.(event.key, event.repeat)) event.preventDefault();
}

document.title = `${report.title} · rolecast`;
document.body.append(pageHeader(), main, statusBar);
showViewInAddress();
addEventListener("hashchange", showViewInAddress);
addEventListener("keydown", handleKey);
addEventListener("beforeunload", (event) => {
  if (unsavedCount || drafts.size) event.preventDefault();
});
