// What the headings of the score tables mean. Each table is followed by the terms that it uses.

const SCORE_TERMS = [
  [/^CUS\b/, "CUS", "words shared with the teacher's reply in character to a general question"],
  [/^RAW\b/, "RAW", "words shared with the plain answer, out of character"],
  [/^SPE\b/, "SPE", "words shared with the teacher's reply to a question about the story"],
  [/^avg$/, "avg", "the mean of those scores"],
  [/^other$/, "other", "words shared with the reference, in the other recipes"],
  [/^words$/, "words", "the mean length of a reply"],
  [/^cut$/, "cut", "replies that ran on until the length limit cut them off"],
  [/^failed$/, "failed", "requests that gave no reply"],
  [
    /^paired difference$/,
    "paired difference",
    "one model's score minus the other's, on the same questions",
  ],
  [/^wins, %$/, "wins", "how often the judge preferred it; 50 is a tie"],
  [/^line_loss/, "line_loss", "how surprised the model is by the real line"],
  [/^tell_apart/, "tell_apart", "how well a classifier tells its replies from the real lines"],
  [/^voice_match/, "voice_match", "how often a reply is taken for the right character's"],
  [/^on_topic/, "on_topic", "the share of other cues that a reply fits less well than its own"],
  [/^copied/, "copied", "replies that recite the source"],
];
const FEW_GROUPS = [
  "few groups",
  "the questions come from too few passages or topics for an interval, so the figure shows nothing by itself",
];
const INTERVAL = ["n", "the number of questions; the range beside it is the 95% interval"];

function scoreTerms({ headings, rows }) {
  const terms = SCORE_TERMS.filter(([pattern]) =>
    headings.some((heading) => pattern.test(heading)),
  );
  const estimates = rows.flat().flatMap((cell) => cell.estimate ?? []);
  const explained = terms.map(([, ...term]) => term);
  if (estimates.some(({ low }) => low !== null)) explained.push(INTERVAL);
  if (estimates.some(({ low }) => low === null)) explained.push(FEW_GROUPS);
  const renderTerm = ([term, meaning]) => element("span", element("b", term), `: ${meaning}. `);
  return explained.length > 0 && element("p.note.terms", explained.map(renderTerm));
}
