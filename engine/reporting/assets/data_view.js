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
  const splits = Object.entries(report.splits).map(
    ([split, count]) => `${formatNumber(count)} ${split}`,
  );
  const rejectedShare = report.rejected / (keptTotal + report.rejected || 1);
  return element(
    "div.tiles",
    tile(formatNumber(keptTotal), "samples kept", joinWithDots(splits) || "none yet"),
    tile(formatNumber(report.characters), "in the cast", castProgress()),
    tile(formatNumber(report.rejected), "rejected", `${formatPercent(rejectedShare)} of all made`),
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
    element("td", formatNumber(character.rejected)),
  );
}

function coverageCell(character, recipe) {
  // A recipe's name may also be that of an inherited property, such as "constructor".
  const countIn = (counts) => (Object.hasOwn(counts, recipe) ? counts[recipe] : 0);
  const kept = countIn(character.kept);
  const target = countIn(character.target);
  if (!target) return element("td", kept ? formatNumber(kept) : "–");
  return element(
    kept < target ? "td.short" : "td",
    `${formatNumber(kept)} of ${formatNumber(target)}`,
    progressBar(kept / target),
  );
}

// Rejects

function rejectsSection() {
  const unlistedCount = report.rejected - sum(report.reasons.map((group) => group.count));
  return section(
    "Rejects",
    note(report.rejected ? "Open a reason to read some." : "Nothing was rejected."),
    report.reasons.map(rejectGroup),
    unlistedCount > 0 && note(`${formatNumber(unlistedCount)} more have rarer reasons.`),
  );
}

function rejectGroup(group) {
  const recipes = group.by_recipe.map(([recipe, count]) => `${formatNumber(count)} in ${recipe}`);
  return element(
    "details.reason",
    element(
      "summary",
      element("code", group.reason),
      progressBar(group.count / report.rejected),
      element("b", formatNumber(group.count)),
    ),
    note(recipes.join(", ") + "."),
    group.examples.map(rejectExample),
  );
}

function rejectExample({ character, recipe, detail, chat }) {
  return element(
    "div.example",
    element("p.note", `${character} · ${recipe}`, detail && [" · ", element("mark", detail)]),
    chatBubbles(chat, character),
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
    element("div.phrases", element("p", characterLink(character)), phraseChips(character.voice));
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
    element("p", element("code", recipe), ` median ${median}; most from ${low} to ${high}`),
    element("div.histogram", bars.map(renderBin)),
    element("div.axis", element("span", "0"), element("span", `${lastBin * binWidth}+ words`)),
  );
}
