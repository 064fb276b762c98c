// The page's entry point: it builds the header and the views, and switches between the views.
// The address after # names the view, and for the cast a character: #cast/ID.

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
    element("p.brand", "rolecast report"),
    element("h1", report.title),
    report.preview && warning(previewMessage),
    report.unfinished && warning(unfinishedMessage),
    unlistedCount > 0 && warning(unlistedMessage),
    report.scores?.verdicts.map(verdictCard),
    totalsTiles(),
    tabs,
  );
}

function showViewInAddress() {
  const [requestedName, characterId = ""] = location.hash.slice(1).split("/");
  const name = views.has(requestedName) ? requestedName : "data";
  const { node } = views.get(name);
  for (const tab of tabs.children) tab.classList.toggle("current", tab.hash === `#${name}`);
  if (main.firstChild !== node) main.replaceChildren(node);
  node.open?.(decodeURIComponent(characterId));
  if (tabs.getBoundingClientRect().top < 0) tabs.scrollIntoView();
}

document.title = `${report.title} · rolecast`;
document.body.append(pageHeader(), main, exclusionsPanel);
restoreExclusions();
showViewInAddress();
addEventListener("hashchange", showViewInAddress);
