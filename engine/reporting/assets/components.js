// The report's data, and the elements and formatters that all views are built from.
// Data reaches the page only as text nodes and attribute values, never as markup.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const COPIED_LABEL_MS = 1500;

// Creates an element: element("p.note", { title }, ...children). The attributes are optional.
// Children may be nested lists; false, null, undefined and "" are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = tag.startsWith("svg:")
    ? document.createElementNS(SVG_NAMESPACE, tag.slice("svg:".length))
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// Numbers and text

const sum = (values) => values.reduce((total, value) => total + value, 0);
const formatNumber = (value) => value.toLocaleString("en");
const joinWithDots = (parts) => parts.filter(Boolean).join(" · ");

function formatCount(count, singular, plural = singular + "s") {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

function formatPercent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

function formatDollars(usd) {
  const isTiny = usd !== 0 && usd < 0.1;
  const digits = isTiny
    ? { maximumSignificantDigits: 2 }
    : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return "$" + usd.toLocaleString("en", digits);
}

// rolecast's own messages mark a command or a key with backticks.
function withInlineCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", part) : part));
}

// Blocks

const note = (text) => element("p.note", withInlineCode(text));
const warning = (text) => element("p.warning", withInlineCode(text));
const section = (title, ...children) => element("section.card", element("h2", title), children);

const keyLabel = (label, key) => [label, " ", element("kbd", key)];

function progressBar(share) {
  return element("span.bar", element("span", { style: `width:${100 * Math.min(share, 1)}%` }));
}

function table(headings, body) {
  const cells = headings.map((heading) => element("th", heading));
  return element("div.scroll", element("table", element("thead", element("tr", cells)), body));
}

function searchBox(label, oninput) {
  return element("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

// Renders the first items into the parent, and returns a button that renders more.
function paginate(parent, items, renderItem, { firstPage, laterPages }) {
  let shownCount = 0;
  const button = element("button.more", { onclick: () => showMore(laterPages) });
  function showMore(pageSize) {
    const nodes = items.slice(shownCount, shownCount + pageSize).map(renderItem);
    parent.append(...nodes);
    // The button may be about to go, or to move out of view.
    if (document.activeElement === button) {
      nodes[0].tabIndex = -1;
      nodes[0].focus();
    }
    shownCount += pageSize;
    button.hidden = shownCount >= items.length;
    button.textContent = `Show more (${formatNumber(items.length - shownCount)} left)`;
  }
  showMore(firstPage);
  return button;
}

// Characters

const castById = new Map(report.cast.map((character) => [character.id, character]));

// A character who is cast in several languages is listed once for each.
const workAndName = (character) => JSON.stringify([character.work, character.name]);
const languageCounts = new Map();
for (const character of report.cast) {
  const key = workAndName(character);
  languageCounts.set(key, (languageCounts.get(key) ?? 0) + 1);
}

function displayName(character) {
  const isMultilingual = languageCounts.get(workAndName(character)) > 1;
  return isMultilingual ? `${character.name} (${character.language})` : character.name;
}

function characterLink(character) {
  return rowsLink({ character: character.id }, displayName(character));
}

function phraseChip(phrase, characterId, detail) {
  const href = rowsAddress({ character: characterId, q: phrase });
  return element("a.chip", { href }, phrase, detail && element("small", detail));
}

function phraseChips({ phrases, replies }, characterId) {
  return phrases.map(([phrase, count]) =>
    phraseChip(phrase, characterId, `${formatNumber(count)} of ${formatNumber(replies)}`),
  );
}

// Chats

function chatBubbles(chat, characterName, phrase) {
  return element(
    "div.chat",
    chat.turns.map((turn) => chatTurn(turn, characterName, phrase)),
    chat.more > 0 && note(`${formatCount(chat.more, "more turn")} not shown.`),
  );
}

function chatTurn({ role, content }, characterName, phrase) {
  if (role === "assistant") {
    return element(
      "div.turn.assistant",
      element("div.speaker", characterName),
      element("div.bubble", { dir: "auto" }, withThoughts(content, phrase)),
    );
  }
  return element(
    "div.turn.user",
    role !== "user" && element("div.speaker", role),
    element("div.bubble", { dir: "auto" }, withPhraseMarked(content, phrase)),
  );
}

// Sets a reply's inner thoughts apart. A reply that was cut off can end inside its thought.
function withThoughts(text, phrase) {
  const parts = text.split(/<thought>([^]*?)(?:<\/thought>|$)/).map((part) => part.trim());
  return parts.map(
    (part, index) =>
      part && element(index % 2 ? "div.thought" : "div", withPhraseMarked(part, phrase)),
  );
}

// Copying

// Copies the text of a text area, and says so on the button. A local file may be denied the
// clipboard; the text is then left selected.
async function copyToClipboard(text, node, button) {
  node.select();
  button.dataset.label ??= button.textContent;
  let isCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    isCopied = document.execCommand("copy");
  }
  button.textContent = isCopied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = button.dataset.label), COPIED_LABEL_MS);
}
