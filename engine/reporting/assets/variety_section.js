// The "Variety" section: the questions and openings that the cast shares, and who sounds alike.

function varietySection() {
  const { samples, questions, replies, openings, alike } = report.variety;
  const questionSummary =
    `${formatCount(questions, "different first question")} in ${formatCount(samples, "sample")}.`;
  const openingSummary =
    `${formatCount(openings, "different opening")} in ${formatCount(replies, "reply", "replies")} ` +
    "read, by their first three words.";
  const columns = element(
    "div.columns",
    repeatedTexts(questionSummary, "question", report.variety.common_questions, samples),
    repeatedTexts(openingSummary, "opening", report.variety.common_openings, replies),
  );
  return section("Variety", columns, alikeCharacters(alike));
}

function repeatedTexts(summary, kind, repeated, total) {
  const rows = repeated.map(({ text, count, characters }) =>
    element(
      "tr",
      element("td", { dir: "auto", style: "white-space:normal" }, rowsLink({ q: text }, text)),
      element("td", formatPercent(count / total)),
      element("td", formatNumber(characters)),
    ),
  );
  const headings = [`shared ${kind}`, "share", "characters"];
  return element("div", note(summary), rows.length > 0 && table(headings, element("tbody", rows)));
}

function alikeCharacters(pairs) {
  if (!pairs.length) return note("No two characters were found to share many phrases.");
  const list = element("div");
  return [
    note("These sound alike. A greeting, example lines or a `style` sets a character apart."),
    list,
    paginate(list, pairs, alikePair, { firstPage: 5, laterPages: 15 }),
  ];
}

function alikePair({ ids, names, share, phrases }) {
  // The page may have no room for every character, and only those that it has can be linked to.
  const [first, second] = ids.map((id, index) => {
    const listed = castById.get(id);
    return listed ? characterLink(listed) : names[index];
  });
  return element(
    "div.alike",
    element("p", first, " and ", second, ` share ${formatPercent(share)} of their phrases`),
    phrases.map((phrase) => phraseChip(phrase)),
  );
}
