// The address after #, which holds all that the reader has chosen: #cast/ID?q=PHRASE&recipe=NAME.

const NO_FILTERS = { q: "", show: "samples", recipe: "", split: "", reason: "", decision: "" };
const SHOW_LABELS = {
  samples: "Samples",
  rejects: "Rejects",
  all: "Samples and rejects",
  lines: "Source lines",
};
const DECISION_LABELS = {
  none: "Undecided",
  approve: "Approved",
  edit: "Edited",
  reject: "Rejected",
};

// Returns the view's name, and the query for rows.
function readAddress() {
  const [, view, character = "", search = ""] = location.hash.match(
    /^#?([^/?]*)(?:\/([^?]*))?(.*)/,
  );
  const parameters = new URLSearchParams(search);
  const query = { character: decodedOrAsItIs(character) };
  for (const [name, absent] of Object.entries(NO_FILTERS))
    query[name] = parameters.get(name) ?? absent;
  if (!Object.hasOwn(SHOW_LABELS, query.show)) query.show = "samples";
  if (!Object.hasOwn(DECISION_LABELS, query.decision)) query.decision = "";
  return { view, query };
}

function decodedOrAsItIs(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function rowsAddress({ character, ...filters }) {
  const chosen = Object.entries(filters).filter(([name, value]) => value !== NO_FILTERS[name]);
  const search = chosen.length ? `?${new URLSearchParams(chosen)}` : "";
  return `#cast${character ? `/${encodeURIComponent(character)}` : ""}${search}`;
}

const rowsLink = (query, ...children) => element("a", { href: rowsAddress(query) }, children);
