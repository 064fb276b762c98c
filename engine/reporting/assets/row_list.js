// The filters, the rows that pass them, and the keys that move through those and decide on them.

const TYPING_PAUSE_MS = 200;
const CARDS_LOADED_AHEAD = 8;
const ACTION_KEYS = { a: "approve", r: "reject", e: "edit", x: "clear" };
const KEY_HELP = [
  ["j k", "next, previous"],
  ["a", "approve"],
  ["r", "reject"],
  ["e", "edit"],
  ["u", "undo"],
  ["p", "prompt"],
  ["/", "search"],
  ["c", "cast"],
];
const FOUND_NAMES = { samples: "sample", rejects: "reject", lines: "source line" };

const shownKinds = ({ show }) => (show === "all" ? ["samples", "rejects"] : [show]);

// Returns the list's element. It has `open(query)`, and `onKey(key)`, which says if it took the key.
function rowList() {
  const cards = element("div.rows");
  const summary = element("div.found");
  const moreButton = element(
    "button.more",
    { hidden: "", onclick: () => moveTo(cards.children.length) },
    "Show more",
  );
  let query;
  let next = null;
  let total = 0;
  let loading = Promise.resolve();
  let typingTimer;

  const search = searchBox("Find a phrase", () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(applySearch, TYPING_PAUSE_MS);
  });
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    applySearch();
    moveTo(0);
  };
  const named = (names) => names.map((name) => [name, name]);
  const selects = {
    show: filterSelect("show", "Show", null, Object.entries(SHOW_LABELS)),
    recipe: filterSelect("recipe", "Recipe", "Any recipe", named(report.recipes)),
    split: filterSelect("split", "Split", "Any split", named(["train", "test", "unseen"])),
    reason: filterSelect("reason", "Reason", "Any reason", named([...reasonMeanings.keys()])),
    decision: filterSelect("decision", "Decision", "Any decision", Object.entries(DECISION_LABELS)),
  };

  function filterSelect(name, label, anyLabel, choices) {
    const options = [...(anyLabel ? [["", anyLabel]] : []), ...choices];
    function onchange({ target }) {
      const changed = { ...query, q: search.value, [name]: target.value };
      if (changed.show === "samples") changed.reason = "";
      location.hash = rowsAddress(changed);
    }
    const nodes = options.map(([value, text]) => element("option", { value }, text));
    return element("select", { "aria-label": label, onchange }, nodes);
  }

  // A new search is one step for Back, however often the reader pauses while typing it.
  function applySearch() {
    clearTimeout(typingTimer);
    if (search.value === query.q) return;
    history[query.q ? "replaceState" : "pushState"](
      null,
      "",
      rowsAddress({ ...query, q: search.value }),
    );
    showViewInAddress();
  }

  function open(opened) {
    clearTimeout(typingTimer);
    query = opened;
    if (search.value !== query.q) search.value = query.q;
    for (const [name, select] of Object.entries(selects)) {
      select.value = query[name];
      select.hidden = name !== "show" && query.show === "lines";
    }
    selects.reason.hidden ||= query.show === "samples" && !query.reason;
    next = null;
    // Until the new rows come, no key may reach the old ones.
    cards.inert = true;
    loading = load(opened, -1);
  }

  async function load(asked, after) {
    try {
      const page = await rowSource.search({ ...asked, after });
      if (asked !== query) return;
      if (after < 0) {
        cards.replaceChildren();
        cards.inert = false;
        total = sum(shownKinds(asked).map((kind) => page.found[kind]));
        summary.replaceChildren(foundSummary(page, asked));
      }
      const toLine = (line) =>
        element("div.card.found-line", { tabindex: -1 }, sourceLine(line, null, asked.q));
      const toCard = (row, index) => {
        const place = `${formatNumber(cards.children.length + index + 1)} of ${formatNumber(total)}`;
        return rowCard(row, asked.q, place, moveOn);
      };
      cards.append(...(page.rows?.map(toCard) ?? page.lines.map(toLine)));
      next = page.next;
      moreButton.hidden = next === null;
      showDecidedCounts(page.decided);
    } catch (error) {
      if (asked === query && after >= 0) next = after;
      showStatus(error.message, { isError: true });
    }
  }

  function loadMore() {
    if (next === null) return;
    loading = load(query, next);
    next = null;
  }

  async function moveTo(index) {
    if (cards.inert) await loading;
    if (index + CARDS_LOADED_AHEAD >= cards.children.length) loadMore();
    if (index >= cards.children.length) await loading;
    focusCard(cards.children[index]);
  }

  function focusCard(card) {
    card?.focus({ preventScroll: true });
    card?.scrollIntoView({ block: "start" });
  }

  const indexOf = (card) => [...cards.children].indexOf(card);
  const moveOn = (card) => card.isConnected && moveTo(indexOf(card) + 1);

  function onKey(key, isRepeat) {
    const card = document.activeElement.closest(".rows > *");
    if (key === "/") {
      search.focus();
      search.select();
    } else if (key === "u") {
      if (!isRepeat) undoLast();
    } else if (key === "p") {
      card?.querySelector(".prompt")?.toggleAttribute("open");
      card?.querySelector(".prompt[open]")?.scrollIntoView({ block: "nearest" });
    } else if (!["j", "k", ...Object.keys(ACTION_KEYS)].includes(key)) {
      return false;
    } else if (!card) {
      // Nothing is decided on a row before the reader has seen which it is.
      const firstInView = [...cards.children].find(
        (each) => each.getBoundingClientRect().bottom > 0,
      );
      moveTo(Math.max(indexOf(firstInView), 0));
    } else if (key === "j" || key === "k") {
      moveTo(indexOf(card) + (key === "j" ? 1 : -1));
    } else if (!isRepeat) {
      card.act?.(ACTION_KEYS[key]);
    }
    return true;
  }

  decisionListeners.push((byId, { isUndo }) => {
    const changed = [...cards.children].filter((card) => byId.has(card.row?.id));
    for (const card of changed) {
      applyDecision(card.row, byId.get(card.row.id));
      if (!drafts.has(card.row.id)) card.render();
    }
    if (isUndo && byId.size === 1) focusCard(changed[0]);
  });

  const filters = element("div.filters", { role: "search" }, search, Object.values(selects));
  const help = KEY_HELP.map(([keys, meaning]) => element("span", keyLabel(meaning, keys)));
  const list = element(
    "div",
    filters,
    summary,
    element("div.hints", decidedSummary, element("p.note.keys", help)),
    cards,
    moreButton,
  );
  return Object.assign(list, { open, onKey });
}

// What was found, where else the phrase stands, and what can be done with all of it at once.
function foundSummary({ found, held, faults = [] }, query) {
  const kinds = shownKinds(query);
  const counted = (kind) => formatCount(found[kind], FOUND_NAMES[kind]);
  const elsewhere = Object.keys(found)
    .filter((kind) => query.q && found[kind] && !kinds.includes(kind))
    .map((kind) => rowsLink({ ...query, show: kind }, counted(kind)));
  if (query.q && query.character)
    elsewhere.push(rowsLink({ ...query, character: "" }, "the whole cast"));
  const hasRows = query.show !== "lines" && kinds.some((kind) => found[kind]);
  return element(
    "div",
    faults.map(warning),
    element(
      "div.found-row",
      element(
        "p",
        element("b.count", kinds.map(counted).join(" and ")),
        elsewhere.length > 0 && element("span.note", "See also", elsewhere),
      ),
      hasRows && bulkButtons(query),
    ),
    held && heldNote(held, kinds, query),
  );
}

function heldNote(held, kinds, query) {
  const rest = "`rolecast review` searches them all.";
  if (query.show === "lines") return note(`This page holds only the lines that it cites. ${rest}`);
  const character = castById.get(query.character);
  const totals = {
    samples: character ? keptCount(character) : keptTotal,
    rejects: character ? character.rejected : report.rejected,
  };
  const parts = kinds.map(
    (kind) => `${formatNumber(held[kind])} of ${formatCount(totals[kind], FOUND_NAMES[kind])}`,
  );
  if (kinds.every((kind) => held[kind] >= totals[kind])) return null;
  const onlyCounted = "Excluded and blocklisted ones are only counted.";
  return warning(`This page holds ${parts.join(" and ")}. ${onlyCounted} ${rest}`);
}

// Unless the list is one of decisions, these leave alone what the reader has already decided.
function bulkButtons(query) {
  const asked = { ...query, decision: query.decision || "none" };
  const which = asked.decision === "none" ? "all undecided" : "all";
  function button(label, action) {
    const onclick = () =>
      decide(async () => (await rowSource.ids(asked)).map((id) => ({ id, action })));
    return element("button", { onclick }, `${label} ${which}`);
  }
  return element(
    "div.bulk",
    query.show !== "all" || query.decision
      ? button(query.show === "rejects" ? "Restore" : "Approve", "approve")
      : null,
    query.show !== "rejects" && button("Reject", "reject"),
    asked.decision !== "none" && button("Clear", "clear"),
  );
}
