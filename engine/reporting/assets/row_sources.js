// Where the rows come from and the decisions go: the server of `rolecast review`, or else the page
// itself and the browser's storage. Both have `search`, `ids`, `profile` and `decide`, and call
// `onChange` with the decisions that another tab has saved.

const OFFLINE_PAGE_SIZE = 30;

// Replaces the numbers by which rows cite lines and system prompts.
function withCitations(row, { lines, prompts }) {
  return {
    ...row,
    turns: row.turns ?? [],
    lines: (row.lines ?? []).map((number) => lines[number]),
    system: (row.system ?? []).map((number) => prompts[number]).join("\n"),
  };
}

function withFactLines(facts, lines) {
  return facts.map((fact) => ({ ...fact, lines: fact.lines.map((number) => lines[number]) }));
}

function applyDecision(row, { action, messages }) {
  const made = row.unedited ?? row.turns;
  row.decision = action === "clear" ? undefined : action;
  row.turns = messages ?? made;
  row.unedited = messages ? made : undefined;
}

function serverSource() {
  const otherTabs = new BroadcastChannel("decisions");

  async function post(path, body) {
    const response = await fetch(path, { method: "POST", body: JSON.stringify(body) }).catch(() => {
      throw new Error(`the server is gone. Run \`rolecast review JOB --port ${location.port}\`.`);
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  const source = {
    ids: (query) => post("ids", query),
    async search(query) {
      const page = await post("search", query);
      return { ...page, rows: page.rows?.map((row) => withCitations(row, page)) };
    },
    async profile(character) {
      const profile = await post("profile", { character: character.id });
      return { ...profile, facts: withFactLines(profile.facts, profile.lines) };
    },
    async decide(decisions, { isUndo }) {
      const result = await post(isUndo ? "decide?undo" : "decide", decisions);
      otherTabs.postMessage({ saved: result.saved, decided: result.decided });
      return result;
    },
  };
  otherTabs.onmessage = ({ data }) => source.onChange(data);
  return source;
}

function offlineSource() {
  // Each decision has a key of its own, so that two tabs cannot overwrite each other's.
  const keyPrefix = `rolecast:${location.pathname}:`;
  const rows = report.rows.map((row) => withCitations(row, report));
  const asDecision = ({ id, decision, turns }) =>
    decision === "edit"
      ? { id, action: "edit", messages: turns }
      : { id, action: decision ?? "clear" };
  const inFile = new Map(rows.map((row) => [row.id, asDecision(row)]));
  for (const id of report.rejected_ids) inFile.set(id, { id, action: "reject" });
  const isInFile = (decision) =>
    JSON.stringify(decision) === JSON.stringify(inFile.get(decision.id));
  const stored = new Map();
  const decisionOn = (id) => stored.get(id) ?? inFile.get(id) ?? { id, action: "clear" };

  function readStorage() {
    stored.clear();
    try {
      for (const [key, value] of Object.entries(localStorage)) {
        if (!key.startsWith(keyPrefix)) continue;
        const decision = JSON.parse(value);
        if (isInFile(decision)) localStorage.removeItem(key);
        else stored.set(decision.id, decision);
      }
    } catch {
      // Without storage the page can still be read, and `decide` says that it cannot save.
    }
    for (const row of rows) applyDecision(row, decisionOn(row.id));
  }

  function counts() {
    const decided = {};
    for (const { decision } of rows) if (decision) decided[decision] = (decided[decision] ?? 0) + 1;
    return decided;
  }

  function matchingRows(query) {
    const holdsPhrase = phraseTest(query.q);
    const textOf = (row) => [...row.turns.map((turn) => turn.content), row.detail].join(TURN_BREAK);
    return rows.filter(
      (row) =>
        ["character", "recipe", "split", "reason"].every(
          (key) => !query[key] || row[key] === query[key],
        ) &&
        (!query.decision || (row.decision ?? "none") === query.decision) &&
        (row.id === query.q.trim() || holdsPhrase(textOf(row))),
    );
  }

  function matchingLines(query) {
    const character = castById.get(query.character);
    const names = character && [character.name, ...character.aliases];
    const holdsPhrase = phraseTest(query.q);
    return report.lines.filter(
      ({ speaker, text = "" }) => (!names || names.includes(speaker)) && holdsPhrase(text),
    );
  }

  const isShown = (row, show) => show === "all" || Boolean(row.reason) === (show === "rejects");
  const places = new Map(
    [report.lines, rows].flatMap((items) => items.map((item, at) => [item, at])),
  );

  const source = {
    unexported: () => [...stored.values()],
    ids: async (query) =>
      matchingRows(query)
        .filter((row) => isShown(row, query.show))
        .map((row) => row.id),
    async search(query) {
      const matching = matchingRows(query);
      const lines = matchingLines(query);
      const rejects = matching.filter((row) => row.reason).length;
      const isLines = query.show === "lines";
      const listed = isLines ? lines : matching.filter((row) => isShown(row, query.show));
      const later = listed.filter((item) => places.get(item) > (query.after ?? -1));
      const page = later.slice(0, OFFLINE_PAGE_SIZE);
      const held = rows.filter((row) => !query.character || row.character === query.character);
      const heldRejects = held.filter((row) => row.reason).length;
      return {
        [isLines ? "lines" : "rows"]: page,
        found: { samples: matching.length - rejects, rejects, lines: lines.length },
        held: { samples: held.length - heldRejects, rejects: heldRejects },
        next: later.length > page.length ? places.get(page.at(-1)) : null,
        decided: counts(),
      };
    },
    async profile(character) {
      const facts = Object.hasOwn(report.facts, character.id) ? report.facts[character.id] : [];
      return { ...character, facts: withFactLines(facts, report.lines) };
    },
    async decide(decisions, { isUndo }) {
      readStorage();
      const undo = decisions.map(({ id }) => decisionOn(id));
      const keepsEdit = (decision, at) =>
        decision.action === "approve" && undo[at].action === "edit";
      const saved = decisions.map((each, at) => (!isUndo && keepsEdit(each, at) ? undo[at] : each));
      for (const each of saved) localStorage.setItem(keyPrefix + each.id, JSON.stringify(each));
      readStorage();
      return { saved, undo, decided: counts() };
    },
  };
  readStorage();
  addEventListener("storage", ({ key }) => {
    if (!key?.startsWith(keyPrefix)) return;
    readStorage();
    source.onChange({ saved: [decisionOn(key.slice(keyPrefix.length))], decided: counts() });
  });
  return source;
}

const rowSource = report.live ? serverSource() : offlineSource();
