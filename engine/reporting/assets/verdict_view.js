// What shows whether training worked: the verdicts, real lines beside the replies, and playtests.

const FAULT_LABELS = {
  breaks: "drops the character",
  speaks_for_user: "speaks for the player",
  repeats: "repeats",
  fails_checks: "fails your check",
  leaks: "gives a secret away",
  withholds: "withholds a fact",
};

function verdictCard({ outcome, sentences: [headline, ...sentences] }) {
  return element(
    `section.card.outcome.${outcome}`,
    element("h2", headline),
    sentences.map((sentence) => element("p", { dir: "auto" }, withInlineCode(sentence))),
  );
}

// Real lines

function realLinesSection(cues) {
  const list = element("div");
  return section(
    "Real lines beside the replies",
    note("Drawn at random from the scenes that were held out. Each model saw the scene so far."),
    list,
    paginate(list, cues, cueWithReplies, { firstPage: 5, laterPages: 20 }),
  );
}

function cueWithReplies({ character, cue, replies }) {
  const renderReply = ({ candidate, text }) =>
    element(
      "div",
      element("h4", candidate === "canon" ? "The real line" : candidate),
      chatTurn({ role: "assistant", content: text || "(nothing)" }, character),
    );
  return element(
    "div.example.cue",
    element("div.bubble", { dir: "auto" }, cue),
    element("div.candidates", replies.map(renderReply)),
  );
}

// Playtests

function playtestsSection({ playtests, total }) {
  const list = element("div");
  const omitted = `The page has ${playtests.length} of ${total}; the table \`playtests\` has all.`;
  return section(
    "Playtests",
    note("Each player chatted with each model. Rules find the faults, so read the chats too."),
    playtests.length < total && note(omitted),
    list,
    paginate(list, playtests, playtestDetails, { firstPage: 20, laterPages: 100 }),
  );
}

function playtestDetails({ character, player, chats }) {
  const faultCounts = chats.map(([candidate, turns]) => {
    const faulty = turns.filter((turn) => turn.faults.length).length;
    return element("span.chip", candidate, element("small", `${faulty} of ${turns.length} faulty`));
  });
  const renderChat = ([candidate, turns]) =>
    element(
      "div",
      element("h4", candidate),
      element("div.chat", turns.map((turn) => playtestTurn(turn, character))),
    );
  return element(
    "details.example.playtest",
    element("summary", element("b", `${character} and the ${player} player `), faultCounts),
    element("div.candidates", chats.map(renderChat)),
  );
}

function playtestTurn({ message, reply, faults, error }, character) {
  const label = ({ metric, reason }) => `${FAULT_LABELS[metric]} (${reason})`;
  return [
    message && chatTurn({ role: "user", content: message }),
    error && note(`No reply: ${error}`),
    !error &&
      element(
        "div.turn.assistant",
        element("div.speaker", character),
        element("div.bubble", { dir: "auto" }, withFaultsMarked(reply || "(nothing)", faults)),
        faults.length > 0 && element("div.fault", joinWithDots(faults.map(label))),
      ),
  ];
}

function withFaultsMarked(text, [fault, ...otherFaults]) {
  if (!fault) return text;
  const start = fault.words ? text.indexOf(fault.words) : -1;
  if (start < 0) return withFaultsMarked(text, otherFaults);
  return [
    withFaultsMarked(text.slice(0, start), otherFaults),
    element("mark", fault.words),
    withFaultsMarked(text.slice(start + fault.words.length), otherFaults),
  ];
}
