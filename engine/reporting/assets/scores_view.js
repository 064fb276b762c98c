// The "Training and scores" view: replies, loss curves, score tables, and the worst transcripts.
// The scores' wording and figures are those that `rolecast judge` prints.

const ROUGE_EXPLANATION =
  "ROUGE-L counts the words that a reply shares, in order, with a reference. It cannot hear a " +
  "voice, and as recall it favours long replies. Each dot is a mean, and its band the interval.";
const CHART_SIZE = { width: 440, height: 200 };
const CHART_MARGIN = { left: 40, right: 24, top: 14, bottom: 26 };
const VERDICTS = ["better", "worse", "unclear"];

function scoresView() {
  const { curves, scores, ratings } = report;
  const scoresContent = scores
    ? [note(ROUGE_EXPLANATION), scoreBlocks(scores.blocks)]
    : note("None yet. `rolecast judge` takes them.");
  return element(
    "div",
    scores?.cues.length > 0 && realLinesSection(scores.cues),
    scores?.playtests.total > 0 && playtestsSection(scores.playtests),
    curves?.length > 0 && section("Training", element("div.curves", curves.map(lossCurve))),
    section("Scores", scoresContent),
    ratings && section("People's ratings", scoreBlocks(ratings)),
    scores?.worst.map(transcriptsSection),
  );
}

// Loss curves

function lossCurve(curve) {
  let caption = `${curve.model}, on ${formatCount(curve.samples, "sample")}.`;
  caption += ` Step ${formatNumber(curve.kept_step)} was kept.`;
  const adaptersShown = report.curves.filter((other) => other.student === curve.student).length;
  if (adaptersShown < curve.adapters) {
    caption += ` One of ${formatNumber(curve.adapters)} adapters.`;
  }
  const staleMessage =
    `It learnt from ${formatCount(curve.gone, "sample")} no longer in the train split. ` +
    "Run `rolecast train` again.";
  return element(
    "div",
    element("h3", curve.student, curve.character && ` as ${curve.character}`),
    note(caption),
    curve.gone > 0 && warning(staleMessage),
    lossChart(curve),
    element("p.note", element("span.legend.train", "training loss"), heldOutLegend(curve)),
  );
}

function heldOutLegend(curve) {
  if (!curve.held_out.length) return "Nothing was held out.";
  const untilKept = curve.held_out.filter(([step]) => step <= curve.kept_step);
  const losses = untilKept.map(([, loss]) => loss.toFixed(2));
  const text = `held-out loss, ${losses[0]} to ${losses.at(-1)} (n=${curve.samples_held_out})`;
  return element("span.legend.held-out", text);
}

function lossChart({ train, held_out: heldOut }) {
  const { width, height } = CHART_SIZE;
  const { left, right, top, bottom } = CHART_MARGIN;
  const losses = [...train, ...heldOut].map(([, loss]) => loss);
  const minLoss = Math.min(...losses);
  const maxLoss = Math.max(...losses);
  const lossRange = maxLoss - minLoss || 1;
  const lastStep = train.at(-1)?.[0] || 1;

  const toX = (step) => left + ((width - left - right) * step) / lastStep;
  const toY = (loss) => top + ((height - top - bottom) * (maxLoss - loss)) / lossRange;
  const toPoints = (series) => series.map(([step, loss]) => `${toX(step)},${toY(loss)}`).join(" ");
  const label = (text, x, y, anchor) => element("svg:text", { x, y, "text-anchor": anchor }, text);
  const dot = ([step, loss]) => element("svg:circle", { cx: toX(step), cy: toY(loss), r: 3.5 });
  const gridLine = (loss) => [
    element("svg:line", { x1: left, x2: width - right, y1: toY(loss), y2: toY(loss) }),
    label(loss.toFixed(2), left - 6, toY(loss) + 4, "end"),
  ];
  return element(
    "svg:svg.loss",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Loss by step" },
    [minLoss, (minLoss + maxLoss) / 2, maxLoss].map(gridLine),
    label("0", left, height - 6, "middle"),
    label(`step ${formatNumber(lastStep)}`, width - right, height - 6, "end"),
    element("svg:polyline.train", { points: toPoints(train) }),
    element("svg:polyline.held-out", { points: toPoints(heldOut) }),
    heldOut.map(dot),
  );
}

// Scores

// A block is a paragraph or a table. A paragraph that doubts the figures must stand out.
function scoreBlocks(blocks) {
  return blocks.map((block, index) => {
    if (typeof block !== "string") return scoreTable(block);
    if (/^(Warning|PARTIAL|Set aside|These means)/.test(block)) return warning(block);
    const precedesTable = Boolean(blocks[index + 1]?.rows);
    if (precedesTable && !/^(Raters|Note)/.test(block)) return tableHeading(block);
    return note(block);
  });
}

// The first sentence is the table's title. The next may name the rater, and the rest are warnings.
function tableHeading(paragraph) {
  const [title, ...sentences] = paragraph.split(/(?<=\.) (?=[A-Z])/);
  const heading = [element("h3", withInlineCode(title))];
  if (sentences[0]?.startsWith("Rated by")) heading.push(note(sentences.shift()));
  if (sentences.length) heading.push(warning(sentences.join(" ")));
  return heading;
}

function scoreTable({ headings, rows }) {
  // For the terminal, the name of a difference is split over two lines.
  const onOneLine = (text) => text.replace("\n- ", " − ");
  function renderCell(cell, columnIndex) {
    const column = rows.map((row) => row[columnIndex]).filter((other) => other?.estimate);
    const node = cell.estimate ? figureCell(cell, column) : element("td", onOneLine(cell));
    // A phone has no room for columns, so there each cell shows its own heading.
    node.dataset.heading = onOneLine(headings[columnIndex]);
    return node;
  }
  const tableRows = rows.map((row) => element("tr", row.map(renderCell)));
  const body = element("tbody", tableRows);
  return element(
    "div.scores",
    table(headings.map(onOneLine), body),
    scoreTerms({ headings, rows }),
  );
}

// A cell's text is its mean and sample size, then lines of detail, of which the last may be a
// verdict. A mean that shows nothing by itself is not set in bold.
function figureCell(cell, column) {
  const [firstLine, ...details] = cell.text.split("\n");
  const [mean, sampleSize] = firstLine.split(/ {2,}/);
  const verdict = VERDICTS.includes(details.at(-1)) ? details.pop() : null;
  const [interval, ...otherDetails] = details;
  return element(
    "td.figure",
    element(cell.estimate.low === null || verdict === "unclear" ? "span" : "b", mean),
    " ",
    verdict && element(`span.verdict.${verdict}`, verdict),
    cell.estimate.low !== null && intervalPlot(cell, column),
    element("small", joinWithDots([interval, sampleSize, ...otherDetails])),
  );
}

// All figures of a column share a scale, which includes the `level` at which two sides are even.
function intervalPlot({ estimate, level }, column) {
  const valuesOf = (cell) => [
    cell.estimate.low,
    cell.estimate.mean,
    cell.estimate.high,
    cell.level ?? 0,
  ];
  const values = column.flatMap(valuesOf).filter((value) => value !== null);
  const min = Math.min(...values);
  const max = Math.max(...values);
  const toPercent = (value) => (100 * (value - min)) / (max - min || 1);
  const rangeStyle = `left:${toPercent(estimate.low)}%;right:${100 - toPercent(estimate.high)}%`;
  return element(
    "span.interval",
    level !== null && element("i.level", { style: `left:${toPercent(level)}%` }),
    element("i.range", { style: rangeStyle }),
    element("i.mean", { style: `left:${toPercent(estimate.mean)}%` }),
  );
}

// Worst transcripts

function transcriptsSection(group) {
  return section(group.title, note(group.chosen_by), group.transcripts.map(sideBySide));
}

function sideBySide(transcript) {
  const renderSide = ({ candidate, score, chat }) => {
    const heading = element("h4", `${candidate} · ${score}`);
    return element("div", heading, chatBubbles(chat, transcript.character));
  };
  return element(
    "div.example",
    element("h3", transcript.character, " ", element("span.chip", transcript.split)),
    element("div.sides", transcript.sides.map(renderSide)),
    element("p.note", transcript.note),
  );
}
