// Saving decisions in the order in which they were made, undoing them, and saying how that went.

const DONE_LABELS = { approve: "Approved", reject: "Rejected", edit: "Edited", clear: "Cleared" };

const statusText = element("span", { role: "status" });
const undoButton = element("button", { hidden: "", onclick: undoLast }, keyLabel("Undo", "u"));
const statusBar = element("aside.status", { hidden: "" }, statusText, undoButton);
const decidedSummary = element("div.decided");

let undoStack = [];
const decisionListeners = [];
let lastSave = Promise.resolve();
let unsavedCount = 0;
let failedCount = 0;

function showStatus(text, { isError = false } = {}) {
  statusBar.hidden = false;
  statusBar.classList.toggle("failed", isError);
  statusText.replaceChildren(...withInlineCode(text));
  undoButton.hidden = !undoStack.length;
}

// Runs after all earlier saves, and resolves to whether it worked.
function queueSave(save) {
  unsavedCount += 1;
  showStatus("Saving…");
  const finish = (text, isSaved) => {
    unsavedCount -= 1;
    // A reader who works fast must not miss a failure because the next decision was saved.
    const unseen = isSaved && failedCount ? ` ${formatNumber(failedCount)} before it failed.` : "";
    failedCount += isSaved ? 0 : 1;
    if (!unsavedCount || !isSaved) showStatus(text + unseen, { isError: failedCount > 0 });
    if (!unsavedCount && isSaved) failedCount = 0;
    return isSaved;
  };
  lastSave = lastSave.then(save).then(
    (text) => finish(text, true),
    (error) => finish(`Not saved: ${error.message}`, false),
  );
  return lastSave;
}

// `listDecisions` is called at its turn, so that it sees all earlier decisions.
function decide(listDecisions) {
  return queueSave(async () => {
    const decisions = await listDecisions();
    if (!decisions.length) return "Nothing here is left to decide.";
    const result = await rowSource.decide(decisions, { isUndo: false });
    undoStack.push(result.undo);
    showDecisions(result);
    const count = decisions.length > 1 ? ` ${formatNumber(decisions.length)}` : "";
    const where = report.live ? "Saved." : "Kept in this browser.";
    return `${DONE_LABELS[decisions[0].action]}${count}. ${where}`;
  });
}

function undoLast() {
  return queueSave(async () => {
    if (!undoStack.length) return "Nothing to undo.";
    const result = await rowSource.decide(undoStack.at(-1), { isUndo: true });
    undoStack.pop();
    if (!result.saved.length) return "Not undone: another tab has decided on it since.";
    showDecisions(result, { isUndo: true });
    return "Undone.";
  });
}

function showDecisions({ saved, decided }, options = {}) {
  const byId = new Map(saved.map((decision) => [decision.id, decision]));
  for (const listener of decisionListeners) listener(byId, options);
  showDecidedCounts(decided);
}

// An undo in this tab must not wipe out what another tab has decided since.
rowSource.onChange = (result) => {
  const ids = new Set(result.saved.map(({ id }) => id));
  undoStack = undoStack.map((step) => step.filter(({ id }) => !ids.has(id)));
  showDecisions(result);
};

function showDecidedCounts(decided) {
  const links = Object.keys(DECISION_LABELS)
    .filter((decision) => decided[decision])
    .map((decision) => {
      const label = `${formatNumber(decided[decision])} ${DECISION_LABELS[decision].toLowerCase()}`;
      return rowsLink({ show: "all", decision }, label);
    });
  const next = report.live && links.length > 0 && "`rolecast generate` applies them.";
  decidedSummary.replaceChildren(element("p.note", links, next && withInlineCode(next)));
  if (rowSource.unexported?.().length) decidedSummary.append(exportPanel());
}

// The offline page cannot write to review.jsonl, so it offers the lines to add there.
function exportPanel() {
  const decisions = rowSource.unexported();
  const text = decisions.map((decision) => JSON.stringify(decision) + "\n").join("");
  const box = element("textarea", { readonly: "", rows: 4, "aria-label": "Decisions" }, text);
  return element(
    "details.export",
    element("summary", `${formatCount(decisions.length, "decision")} only in this browser`),
    note("Add these lines to `review.jsonl` beside the job file, and run `rolecast generate`."),
    box,
    element("button", { onclick: (event) => copyToClipboard(text, box, event.target) }, "Copy"),
  );
}
