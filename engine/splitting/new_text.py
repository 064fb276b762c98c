"""Giving stretches to the lines of one work that the stored split does not know yet."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from ...schemas.job import Splits
from ...schemas.records import Line
from ..characters.passages import LONGEST_PASSAGE_TOKENS, cut_lines
from ..hashing import digest, uniform_hash
from ..sources.cards import is_example, is_greeting
from ..text.words import estimate_tokens
from .pieces import ALL_LINES, Piece, choose_pieces, cut_pieces, has_reply, is_fragment
from .stored_split import FormerLines, StoredStretch

StretchesByLine = dict[str, StoredStretch]
"""By line id."""

MIN_SPEECHES_TO_SPARE = 30
"""A character with fewer speeches has none held out for likeness."""

# A later rise of `splits.test` moves whole train stretches, so a short work has short ones.
_MIN_TRAIN_STRETCHES = 10
_MIN_TRAIN_STRETCH_TOKENS = 280


@dataclass(frozen=True)
class WorkCast:
    """The speakers of one work."""

    speeches: Mapping[str, int]
    """Of everyone who could be chosen, so that the split also serves those who are chosen later."""
    chosen: frozenset[str]


def split_new_text(
    lines: Sequence[Line],
    known: StretchesByLine,
    former: FormerLines,
    cast: WorkCast,
    splits: Splits,
    seed: int,
) -> StretchesByLine:
    """Return the stretches of the lines that are not `known`."""
    stretches: StretchesByLine = {}
    pieces: list[Piece] = []
    for before, run, after in _new_runs(lines, known):
        if known and is_fragment(run):
            stretches |= _of_lines(run, _stretch_of_edit(run, before, after, splits))
        else:
            # Text that is only read differently, as after attribution, may have been trained on.
            pieces += [piece for piece in cut_pieces(run) if not former.survive_in(piece)]
    pieces.sort(key=lambda piece: uniform_hash(seed, "piece", piece[0].line_id))

    example_ids = _few_examples(lines, cast)
    canon = _choose_canon(pieces, example_ids, cast, splits.canon)
    for piece, canon_from in _spread(canon, 0, splits.canon):
        stretches |= _of_lines(piece, StoredStretch(_name(piece), 1, canon_from))

    visible = [piece for piece in pieces if piece[0].line_id not in stretches]
    # A card's greeting shows how its chats begin, and there is nothing to ask about it.
    askable = [
        piece
        for piece in visible
        if not is_greeting(piece[0]) and piece[0].line_id not in example_ids
    ]
    test = choose_pieces(askable, visible, dict.fromkeys([ALL_LINES, *cast.speeches], splits.test))
    for piece, test_from in _spread(test, 0, splits.test):
        stretches |= _of_lines(piece, StoredStretch(_name(piece), test_from))

    train = _train_stretches(lines, known | stretches)
    train.sort(key=lambda run: uniform_hash(seed, "train", run[0].line_id))
    for run, test_from in _spread(train, splits.test, 1):
        stretches |= _of_lines(run, StoredStretch(_name(run), test_from))
    return stretches


def _new_runs(
    lines: Sequence[Line], known: StretchesByLine
) -> Iterator[tuple[StoredStretch | None, Sequence[Line], StoredStretch | None]]:
    """Yield each run of new lines, between the stretches that stand before and after it."""
    start = 0
    for is_known, run in groupby(lines, key=lambda line: line.line_id in known):
        end = start + len(list(run))
        if not is_known:
            before = known[lines[start - 1].line_id] if start else None
            after = known[lines[end].line_id] if end < len(lines) else None
            yield before, lines[start:end], after
        start = end


def _stretch_of_edit(
    run: Sequence[Line], before: StoredStretch | None, after: StoredStretch | None, splits: Splits
) -> StoredStretch:
    """A few new lines may reword trained ones, so only a stretch around them holds them out."""
    if before and before == after:
        return before
    for neighbour in before, after:
        if neighbour and neighbour.split(splits) == "train":
            return neighbour
    return StoredStretch(_name(run), 1)


def _few_examples(lines: Sequence[Line], cast: WorkCast) -> set[str]:
    """Return the ids of the lines of a card's few examples, if a script can be held out instead.

    Their author wrote them to be shown, and being short they would be the first to be held out.
    """
    examples = list(filter(is_example, lines))
    counts = Counter(line.speaker for line in examples)
    speakers = {
        name
        for name, count in counts.items()
        if name and count < MIN_SPEECHES_TO_SPARE <= cast.speeches.get(name, 0)
    }
    scenes = {line.scene for line in examples if line.speaker in speakers}
    return {line.line_id for line in examples if line.scene in scenes}


def _choose_canon(
    pieces: Sequence[Piece], example_ids: set[str], cast: WorkCast, share: float
) -> list[Piece]:
    can_spare = {name for name, count in cast.speeches.items() if count >= MIN_SPEECHES_TO_SPARE}
    keep_all = cast.chosen - can_spare
    candidates = [
        piece
        for piece in pieces
        if has_reply(piece, can_spare) and keep_all.isdisjoint(line.speaker for line in piece)
        if piece[0].line_id not in example_ids
    ]
    shares = {name: share if name in can_spare else 0 for name in cast.speeches}
    return choose_pieces(candidates, pieces, shares)


def _train_stretches(lines: Sequence[Line], taken: StretchesByLine) -> list[Piece]:
    """Cut what lies between the other stretches as passages are cut, so that these stay long."""
    tokens = sum(estimate_tokens(line.text) for line in lines) // _MIN_TRAIN_STRETCHES
    tokens = min(max(tokens, _MIN_TRAIN_STRETCH_TOKENS), LONGEST_PASSAGE_TOKENS)
    runs = (run for _, run, _ in _new_runs(lines, taken))
    return [passage for run in runs for passage in cut_lines(run, tokens)]


def _spread(runs: Sequence[Piece], low: float, high: float) -> Iterator[tuple[Piece, float]]:
    """Lay the runs end to end between two shares, and yield each with the share at its middle."""
    ends = list(accumulate(map(len, runs)))
    for run, end in zip(runs, ends, strict=True):
        yield run, low + (high - low) * (end - len(run) / 2) / ends[-1]


def _of_lines(lines: Sequence[Line], stretch: StoredStretch) -> StretchesByLine:
    return dict.fromkeys((line.line_id for line in lines), stretch)


def _name(lines: Sequence[Line]) -> str:
    return digest([line.line_id for line in lines])
