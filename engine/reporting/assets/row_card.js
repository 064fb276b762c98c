// One sample or reject: its chat beside what it was written from, its buttons, and its editor.

const EVIDENCE_HEADINGS = {
  passage: "The passage that it was written from",
  examples: "Voice examples, shown for their style only",
};
const reasonMeanings = new Map(report.reasons.map((group) => [group.reason, group.meaning]));
const isWideScreen = matchMedia("(min-width: 821px)");
// By id: the turns of each open editor, which outlast a change of the list.
const drafts = new Map();

// Returns the card. It has its `row`, `render()`, and `act(action)`, which calls `onDone` when the
// reader may move on. `place` says where it stands in the list.
function rowCard(row, phrase, place, onDone) {
  const card = element("article.card.sample", { tabindex: -1 });
  const character = castById.get(row.character) ?? { id: row.character, name: row.character };

  function save(decision) {
    card.classList.remove("failed");
    return decide(() => [{ id: row.id, ...decision }]).then((isSaved) => {
      card.classList.toggle("failed", !isSaved);
      return isSaved;
    });
  }

  function openEditor() {
    if (row.shortened) {
      return showStatus("The page has only part of this one. Edit it in `rolecast review`.");
    }
    if (!drafts.has(row.id)) drafts.set(row.id, structuredClone(row.turns));
    card.render();
    const reply = [...card.querySelectorAll("textarea")].at(-1);
    reply.focus();
    reply.setSelectionRange(reply.value.length, reply.value.length);
  }

  function closeEditor() {
    drafts.delete(row.id);
    card.render();
  }

  async function saveEdit() {
    const messages = withoutEmptyReplies(drafts.get(row.id));
    if (messages.at(-1)?.role !== "assistant")
      return showStatus("No reply is left.", { isError: true });
    if (messages.slice(-2).some(isEmptyTurn))
      return showStatus("The last question is empty.", { isError: true });
    const isChanged = JSON.stringify(messages) !== JSON.stringify(row.turns);
    if (!(await save(isChanged ? { action: "edit", messages } : { action: "approve" }))) return;
    closeEditor();
    onDone(card);
  }

  card.row = row;
  card.act = (action) => {
    if (action === "edit" || drafts.has(row.id)) return openEditor();
    if (action !== "reject" || !row.reason || row.decision) save({ action });
    if (action !== "clear") onDone(card);
  };
  card.render = () => {
    const hadFocus = card.contains(document.activeElement);
    const chat = drafts.has(row.id)
      ? editor(drafts.get(row.id), character.name, saveEdit, closeEditor)
      : chatBubbles({ turns: row.turns, more: row.more_turns }, character.name, phrase);
    const body = element(
      "div.with-source",
      { lang: character.language === "other" ? "" : character.language },
      element(
        "div",
        chat,
        !drafts.has(row.id) && actionButtons(row, card.act),
        asides(row, character),
      ),
      writtenFrom(row, character, phrase),
    );
    card.dataset.decision = row.decision ?? "";
    const header = rowHeader(row, character, place);
    card.replaceChildren(header, element("div", verdicts(row, phrase)), body);
    if (hadFocus) card.focus({ preventScroll: true });
  };
  card.render();
  return card;
}

const isEmptyTurn = (turn) => !turn.content.trim();

// An empty reply takes with it all that was said since the reply before.
function withoutEmptyReplies(turns) {
  const replyAfter = (index) => turns.slice(index).find((turn) => turn.role === "assistant");
  return turns.filter((_, index) => !replyAfter(index) || !isEmptyTurn(replyAfter(index)));
}

function rowHeader(row, character, place) {
  return element(
    "header",
    element("b", characterLink(character)),
    element("span.chip", row.recipe),
    element("span.chip", row.split),
    row.decision && element("span.chip.decision", DECISION_LABELS[row.decision]),
    element("span.place", place),
    element("code.id", row.id),
  );
}

// Why a row is out, or why it is among the first to read.
function verdicts({ reason, detail, decision, doubts = [] }, phrase) {
  const doubtChips = doubts.map((doubt) => element("span.chip.doubt", report.doubts[doubt]));
  if (!reason) return doubts.length > 0 && element("p", doubtChips);
  const isWanted = decision === "approve" || decision === "edit";
  const rule =
    "A run restores it, unless it is blank or breaks a split, a secret or the blocklist.";
  return element(
    "p.warning",
    rowsLink({ show: "rejects", reason }, element("code", reason)),
    " ",
    withInlineCode(reasonMeanings.get(reason) ?? ""),
    detail && element("small.detail", { dir: "auto" }, withPhraseMarked(detail, phrase)),
    isWanted && element("small", rule),
  );
}

function actionButtons({ reason, decision }, act) {
  const button = (label, key, action) =>
    element("button", { onclick: () => act(action) }, keyLabel(label, key));
  return element(
    "div.actions",
    button(reason ? "Restore" : "Approve", "a", "approve"),
    (!reason || decision) && button("Reject", "r", "reject"),
    button("Edit", "e", "edit"),
    decision && button("Clear", "x", "clear"),
  );
}

function asides({ unedited, system }, character) {
  const before = unedited && chatBubbles({ turns: unedited }, character.name);
  return [
    before && element("details.system", element("summary", "Before your edit"), before),
    system &&
      element("details.system.prompt", element("summary", "System prompt"), element("p", system)),
  ];
}

function editor(turns, characterName, save, cancel) {
  function field(turn) {
    const speaker = turn.role === "assistant" ? characterName : turn.role;
    const oninput = (event) => (turn.content = event.target.value);
    const box = element("textarea", { dir: "auto", rows: 4, oninput }, turn.content);
    return element(
      `label.field${turn.role === "assistant" ? ".reply" : ""}`,
      element("span.speaker", speaker),
      box,
    );
  }
  function onkeydown(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") cancel();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
  return element(
    "div.editor",
    { onkeydown },
    turns.map(field),
    element(
      "div.actions",
      element("button.main", { onclick: save }, keyLabel("Save", "Ctrl+Enter")),
      element("button", { onclick: cancel }, keyLabel("Cancel", "Esc")),
      turns.length > 2 && element("small", "Empty a reply to remove it and its question."),
    ),
  );
}

function writtenFrom(row, character, phrase) {
  const { lines, more_lines: moreLines, origin = [], teacher } = row;
  const kind = Object.hasOwn(report.evidence, row.recipe) && report.evidence[row.recipe];
  let heading = "What it was written from";
  if (lines.length) heading = EVIDENCE_HEADINGS[kind] ?? "The lines that it rests on";
  const isImported = origin.some(([label]) => label === "imported");
  const fromProfile = `The profile${origin.length ? " and what follows" : ""}, with no line of the source.`;
  return element(
    "details.source",
    isWideScreen.matches ? { open: "" } : {},
    element("summary", heading),
    !lines.length && !moreLines && !isImported && note(fromProfile),
    lines.length > 0 &&
      element(
        "div.lines",
        lines.map((line) => sourceLine(line, character, phrase)),
      ),
    moreLines && note(`${formatCount(moreLines, "more line")} not shown.`),
    origin.map(([label, text]) =>
      element("p.note", { dir: "auto" }, element("b", label), " ", text),
    ),
    teacher && element("p.note", element("b", "teacher"), " ", teacher),
  );
}

function sourceLine({ speaker, text = "", at, held_out: isHeldOut }, character, phrase) {
  const line = element(
    "p.line",
    element("small", joinWithDots([isHeldOut && "held out", at])),
    speaker && [element("b", speaker), " "],
    withPhraseMarked(text, phrase),
  );
  if (!speaker) line.classList.add("narration");
  else if (!character || speaker === character.name) line.classList.add("by-character");
  return line;
}
