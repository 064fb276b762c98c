// The "Cast and samples" view: a searchable cast list, one character's profile, and the rows.

const ARTICLES = ["the", "a", "an", "and"];

const keptCount = (character) => sum(Object.values(character.kept));

// Returns the view's element. It has `open(query)` and `onKey(key, isRepeat)`.
function castView() {
  const cast = [...report.cast].sort(
    (a, b) => b.speeches - a.speeches || a.name.localeCompare(b.name),
  );
  const search = searchBox("Search the cast", renderList);
  const list = element("div.names", { tabindex: -1 });
  const profile = element("div");
  const rows = rowList();
  let query;

  function renderList() {
    const matching = cast.filter(castTest(search.value));
    const links = element("div");
    const entries = search.value.trim() ? matching : [null, ...matching];
    const more = paginate(links, entries, castListLink, { firstPage: 100, laterPages: 500 });
    more.tabIndex = -1;
    list.replaceChildren(entries.length ? links : note("Nobody by that name."), more);
  }

  // The links keep the filters. Only the search box is a stop for Tab, and the arrows do the rest.
  function castListLink(character) {
    const name = character ? displayName(character) : "The whole cast";
    const count = formatCount(character ? keptCount(character) : keptTotal, "sample");
    const details = element("small", joinWithDots([report.works > 1 && character?.work, count]));
    const link = element("a", { tabindex: -1, "data-id": character?.id ?? "" }, name, details);
    updateLink(link);
    return link;
  }

  function updateLink(link) {
    link.href = rowsAddress({ ...query, character: link.dataset.id });
    link.classList.toggle("current", link.dataset.id === query.character);
  }

  function onkeydown(event) {
    const stops = [search, ...list.querySelectorAll("a, button:not([hidden])")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      stops[stops.indexOf(event.target) + step]?.focus();
      event.preventDefault();
    } else if (event.key === "Enter" && event.target === search && !event.isComposing) {
      stops[1]?.focus();
      stops[1]?.click();
    }
  }

  async function showProfile(id) {
    const character = castById.get(id);
    rows.hidden = Boolean(id) && !character;
    if (rows.hidden) {
      const message = element("p", "The cast on this page has no ", element("code", id), ".");
      return profile.replaceChildren(section("Not found", message, rowsLink({}, "The whole cast")));
    }
    if (!character) return profile.replaceChildren();
    const details = await rowSource.profile(character);
    if (query.character === id) profile.replaceChildren(profileCard({ ...character, ...details }));
  }

  const nav = element("nav.card", { "aria-label": "Cast", onkeydown }, search, list);
  const view = element("div.cast", nav, element("div.character", profile, rows));
  view.open = (opened) => {
    const earlier = query;
    query = opened;
    if (!earlier) renderList();
    list.querySelectorAll("a").forEach(updateLink);
    if (earlier?.character !== query.character) {
      showProfile(query.character).catch((error) => showStatus(error.message, { isError: true }));
    }
    rows.open(query);
  };
  view.onKey = (key, isRepeat) => {
    if (key !== "c") return rows.onKey(key, isRepeat);
    search.focus();
    search.select();
    return true;
  };
  return view;
}

// A work is often named after its file, as "earnest" or "midsummer_nights_dream". So a query also
// finds a work whose name it holds, and articles, spaces and punctuation do not count.
function castTest(query) {
  const wordsOf = (text) => fold(text.replace(/['’]/g, "")).split(" ").filter(Boolean);
  const withoutArticles = (words) => words.filter((word) => !ARTICLES.includes(word));
  const typed = wordsOf(query);
  const wanted = withoutArticles(typed).length ? withoutArticles(typed) : typed;
  return ({ name, work, aliases }) => {
    const known = wordsOf([name, work, ...aliases].join(" ")).join("");
    if (wanted.every((word) => known.includes(word))) return true;
    const title = withoutArticles(wordsOf(work));
    const namesSomeone = wanted.some((word) => castNameWords().has(word) && !title.includes(word));
    return title.length > 0 && !namesSomeone && title.every((word) => wanted.includes(word));
  };
}

let nameWords;
function castNameWords() {
  nameWords ??= new Set(report.cast.map(({ name }) => fold(name).trim()));
  return nameWords;
}

// The profile

function profileCard(character) {
  const { id, name, work, aliases, speeches, description, catchphrases, facts, voice } = character;
  const notes = [
    work !== name && work,
    aliases.length && `also ${aliases.join(", ")}`,
    voice && `${formatCount(voice.words, "word")} in a typical reply`,
  ];
  const speechesLink = rowsLink(
    { character: id, show: "lines" },
    formatCount(speeches, "speech", "speeches"),
  );
  const catchphraseChips = catchphrases.map((phrase) => phraseChip(phrase, id));
  return element(
    "details.card.profile",
    isWideScreen.matches ? { open: "" } : {},
    element("summary", element("h2", displayName(character))),
    element("p.note", joinWithDots(notes), speeches > 0 && [" · ", speechesLink]),
    description && element("p.description", { dir: "auto" }, description),
    labelledChips("Catchphrases", catchphraseChips),
    voice && labelledChips("Overused", phraseChips(voice, id)),
    facts.length > 0 && factList(facts, character),
  );
}

function labelledChips(label, chips) {
  return chips.length > 0 && element("p.labelled", element("span", label), chips);
}

function factList(facts, character) {
  const renderFact = ({ kind, text, lines }) =>
    element(
      "div.fact",
      element("p", { dir: "auto" }, element("span.chip", kind), text),
      element(
        "div",
        lines.map((line) => sourceLine(line, character)),
      ),
    );
  const title = `${formatCount(facts.length, "fact")} that the profile was drafted from`;
  return element("details.facts", element("summary", title), facts.map(renderFact));
}
