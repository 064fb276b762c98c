// Finding and marking a phrase as whole words, whatever the case, accents, quotes and punctuation.
// The rules are those of phrase_search.py, by which `rolecast review` searches.

const TURN_BREAK = " ¦ ";
const IN_WORD = String.raw`\p{L}\p{N}\p{M}\p{So}`;
const UNSPACED_SCRIPTS = "Han Hiragana Katakana Hangul Thai Lao Khmer Myanmar".split(" ");
const UNSPACED = UNSPACED_SCRIPTS.map((script) => `\\p{sc=${script}}`).join("") + "\\p{So}";
const GAP = new RegExp(`[^${IN_WORD}]+`, "gu");
const WORD = new RegExp(`[${UNSPACED}]|(?:(?![${UNSPACED}])[${IN_WORD}])+`, "gu");
const IS_UNSPACED = new RegExp(`[${UNSPACED}]`, "u");

function fold(text) {
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f\ufe0f]/g, "");
  return plain.toLowerCase().replaceAll("ς", "σ").replace(GAP, " ");
}

function memoized(compute) {
  const results = new Map();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key);
  };
}

const foldOnce = memoized(fold);
const phrasePattern = memoized(buildPattern);

// Returns the regular expression that finds a query in folded text, or null if it has no words.
function buildPattern(query) {
  const words = fold(query).match(WORD);
  if (!words) return null;
  const isUnspaced = words.map((word) => IS_UNSPACED.test(word));
  const gapBefore = (index) => (isUnspaced[index - 1] || isUnspaced[index] ? " ?" : " ");
  const phrase = words.map((word, index) => (index ? gapBefore(index) : "") + word).join("");
  const before = isUnspaced[0] ? "" : `(?<![^ ${UNSPACED}])`;
  const after = isUnspaced.at(-1) ? "" : `(?![^ ${UNSPACED}])`;
  return new RegExp(before + phrase + after, "gu");
}

// Returns a test of whether a text holds the query. One without words is sought as it is.
function phraseTest(query) {
  const pattern = phrasePattern(query);
  if (!pattern) return (text) => text.includes(query.trim());
  return (text) => foldOnce(text).search(pattern) >= 0;
}

// Returns the text as a list of nodes, with each place where the query stands in a <mark>.
function withPhraseMarked(text, query = "") {
  const nodes = [];
  let done = 0;
  for (const [start, end] of query.trim() ? phraseSpans(text, query.trim()) : []) {
    nodes.push(text.slice(done, start), element("mark", text.slice(start, end)));
    done = end;
  }
  return [...nodes, text.slice(done)];
}

function phraseSpans(text, query) {
  const pattern = phrasePattern(query);
  if (!pattern) {
    const literal = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "g");
    return [...text.matchAll(literal)].map(({ index }) => [index, index + query.length]);
  }
  if (fold(text).search(pattern) < 0) return [];
  // For each unit of the folded text, the span of the letter that it came from.
  const origins = [];
  const folded = [];
  for (const { 0: letter, index } of text.matchAll(/[^]\p{M}*/gu)) {
    for (const unit of foldOnce(letter).split("")) {
      if (unit === " " && folded.at(-1) === " ") continue;
      folded.push(unit);
      origins.push([index, index + letter.length]);
    }
  }
  return [...folded.join("").matchAll(pattern)].map(({ 0: phrase, index }) => [
    origins[index][0],
    origins[index + phrase.length - 1][1],
  ]);
}
