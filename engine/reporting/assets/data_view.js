// The totals in the page's header, and the "Data" view: coverage, rejects, cost, phrases, lengths.

const MIN_BAR_HEIGHT_PERCENT = 3;

const keptTotal = sum(Object.values(report.splits));
const spendingByStep = Object.entries(report.spent);
const replyTotal = sum(spendingByStep.map(([, spending]) => spending.replies));
const totalUsd = sum(spendingByStep.map(([, spending]) => spending.usd));
const generationUsd = sum(
  spendingByStep.filter(([step]) => !step.startsWith("judge.")).map(([, spending]) => spending.usd),
);

function dataView() {
  const left = [rejectsSection(), replyTotal > 0 && costSection()];
  const right = report.lengths.length > 0 && [overusedPhrasesSection(), lengthsSection()];
  const columns = element("div.columns", element("div", left), element("div", right));
  return element("div", coverageSection(), report.variety && varietySection(), columns);
}

// Totals

function totalsTiles() {
  const splits = Object.entries(report.splits).map(([split, count], index) => [
    index > 0 && " · ",
    rowsLink({ split }, `${formatNumber(count)} ${split}`),
  ]);
  const rejectedShare = formatPercent(report.rejected / (keptTotal + report.rejected || 1));
  const linked = (count, query) => rowsLink(query, formatNumber(count));
  return element(
    "div.tiles",
    tile(linked(keptTotal, {}), "samples kept", splits.length ? splits : "none yet"),
    tile(linked(report.characters, {}), "in the cast", castProgress()),
    tile(linked(report.rejected, { show: "rejects" }), "rejected", `${rejectedShare} of all made`),
    spendingTile(),
  );
}

function tile(value, label, detail) {
  return element("div.tile", element("b", value), " ", label, element("small", detail));
}

function castProgress() {
  if (!report.target) return formatCount(report.works, "work");
  return report.short ? `${formatNumber(report.short)} short of target` : "all at their target";
}

function spendingTile() {
  if (totalUsd) return tile(formatDollars(totalUsd), "spent", costPerSample());
  const detail = replyTotal ? "no price recorded" : "none bought";
  return tile(formatNumber(replyTotal), "model replies", detail);
}

function costPerSample() {
  if (!report.made || !generationUsd) return "";
  return `${formatDollars(generationUsd / report.made)} a kept sample`;
}

// Coverage

function coverageSection() {
  const recipesOf = ({ target, kept }) => [...Object.keys(target), ...Object.keys(kept)];
  const recipes = [...new Set(report.cast.flatMap(recipesOf))];
  const body = element("tbody");
  const renderRow = (character) => coverageRow(character, recipes);
  return section(
    report.target ? "Kept against target" : "Samples by character",
    note("Thinnest first."),
    table(["character", ...recipes, "rejected"], body),
    paginate(body, report.cast, renderRow, { firstPage: 10, laterPages: 100 }),
  );
}

function coverageRow(character, recipes) {
  return element(
    "tr",
    element("td", characterLink(character), report.works > 1 && element("small", character.work)),
    recipes.map((recipe) => coverageCell(character, recipe)),
    element(
      "td",
      rowsLink({ character: character.id, show: "rejects" }, formatNumber(character.rejected)),
    ),
  );
}

function coverageCell(character, recipe) {
  // A recipe's name may also be that of an inherited property, such as "constructor".
  const countIn = (counts) => (Object.hasOwn(counts, recipe) ? counts[recipe] : 0);
  const kept = countIn(character.kept);
  const target = countIn(character.target);
  const query = { character: character.id, recipe: recipe.replace(/ \(imported\)$/, "") };
  if (!target) return element("td", kept ? rowsLink(query, formatNumber(kept)) : "–");
  return element(
    kept < target ? "td.short" : "td",
    rowsLink(query, `${formatNumber(kept)} of ${formatNumber(target)}`),
    progressBar(kept / target),
  );
}

// Rejects

function rejectsSection() {
  const unlistedCount = report.rejected - sum(report.reasons.map((group) => group.count));
  return section(
    "Rejects",
    note(
      report.rejected
        ? "A count leads to its rows. Open a reason to see whose they are."
        : "Nothing was rejected.",
    ),
    report.reasons.map(rejectGroup),
    unlistedCount > 0 && note(`${formatNumber(unlistedCount)} more have rarer reasons.`),
  );
}

function rejectGroup({ reason, meaning, count, by_recipe, by_character }) {
  const chip = (filters, label, number) => {
    const href = rowsAddress({ show: "rejects", reason, ...filters });
    return element("a.chip", { href }, label, element("small", formatNumber(number)));
  };
  const listed = by_character.filter(([id]) => castById.has(id));
  return element(
    "details.reason",
    element(
      "summary",
      element("code", reason),
      progressBar(count / report.rejected),
      rowsLink({ show: "rejects", reason }, formatNumber(count)),
      element("small", withInlineCode(meaning)),
    ),
    element(
      "p",
      by_recipe.map(([recipe, number]) => chip({ recipe }, recipe, number)),
    ),
    element(
      "p",
      listed.map(([id, number]) => chip({ character: id }, displayName(castById.get(id)), number)),
    ),
  );
}

// Cost

function costSection() {
  const headings = ["step", "replies", "tokens in", "tokens out"];
  if (totalUsd) headings.push("cost");
  const body = element("tbody", spendingByStep.map(costRow));
  return section("Cost", note(costSummary()), table(headings, body));
}

function costRow([step, spending]) {
  const counts = [spending.replies, spending.input_tokens, spending.output_tokens];
  return element(
    "tr",
    element("td", element("code", step)),
    counts.map((count) => element("td", formatNumber(count))),
    totalUsd > 0 && element("td", formatDollars(spending.usd)),
  );
}

function costSummary() {
  if (!totalUsd) return "No reply has a price: the models are local, or the job gives no `price`.";
  const budget = report.budget === null ? "" : ` The budget is ${formatDollars(report.budget)}.`;
  const perSample = costPerSample() ? `, or ${costPerSample()}` : "";
  return (
    `${formatDollars(totalUsd)} over all runs, at the prices given at the time.${budget} ` +
    `Generating took ${formatDollars(generationUsd)}${perSample}; ` +
    "that includes rejects, and replies that are no longer used."
  );
}

// Overused phrases

function overusedPhrasesSection() {
  const cast = report.cast
    .filter((character) => character.voice?.phrases.length)
    .sort((a, b) => topPhraseShare(b) - topPhraseShare(a));
  const explanation = cast.length
    ? "In how many of a character's replies, of those read. A student will repeat them too."
    : "Nobody leans on a phrase.";
  const list = element("div");
  const renderPhrases = (character) =>
    element(
      "div.phrases",
      element("p", characterLink(character)),
      phraseChips(character.voice, character.id),
    );
  return section(
    "Overused phrases",
    note(explanation),
    list,
    paginate(list, cast, renderPhrases, { firstPage: 5, laterPages: 50 }),
  );
}

function topPhraseShare({ voice }) {
  const [, count] = voice.phrases[0];
  return count / voice.replies;
}

// Lengths

function lengthsSection() {
  const replyCount = sum(report.lengths.map((histogram) => histogram.replies));
  const replies = formatCount(replyCount, "reply", "replies");
  return section(
    "Length of replies",
    note(`Of ${replies}, without thoughts. A Chinese character counts as a word.`),
    report.lengths.map(lengthHistogram),
  );
}

function lengthHistogram({ recipe, low, median, high, step: binWidth, bars }) {
  const lastBin = bars.length - 1;
  const maxCount = Math.max(...bars);
  function renderBin(count, bin) {
    const start = bin * binWidth;
    const range = bin === lastBin ? `${start} or more` : `${start} to ${start + binWidth - 1}`;
    const height = count ? Math.max(MIN_BAR_HEIGHT_PERCENT, (100 * count) / maxCount) : 0;
    const title = `${range} words: ${formatNumber(count)}`;
    return element("span", { style: `height:${height}%`, title });
  }
  return element(
    "div.lengths",
    element(
      "p",
      rowsLink({ recipe }, element("code", recipe)),
      ` median ${median}; most from ${low} to ${high}`,
    ),
    element("div.histogram", bars.map(renderBin)),
    element("div.axis", element("span", "0"), element("span", `${lastBin * binWidth}+ words`)),
  );
}
