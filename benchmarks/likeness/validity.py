"""Whether the measures put known candidates, and cheats, below the real lines."""

from collections.abc import Callable
from random import Random

from rolecast.engine.characters.cues import Cue
from rolecast.engine.judging.display.grids import comparison_label
from rolecast.engine.judging.scores import CANON, LOWER_IS_BETTER

from .works import Work

_METRICS = ("tell_apart", "voice_match", "on_topic", "copied")
_MARKS = {"worse": "worse", "better": "BETTER", "unclear": ""}


def print_validity(work: Work) -> None:
    """Print each candidate's figures, marked where they differ from those of the real lines."""
    replies = {
        name: {cue.id: reply(cue) for cue in work.cues}
        for name, reply in known_candidates(work).items()
    }
    figures, differences = work.estimate(replies, dict.fromkeys(replies, CANON))
    means = {(each.candidate, each.metric): each.mean for each in figures if not each.character_id}
    labels = {
        (each.candidate, each.metric): comparison_label(
            each, 0, lower_is_better=each.metric in LOWER_IS_BETTER
        )
        for each in differences
        if not each.character_id
    }
    characters = len({cue.character for cue in work.cues})
    print(f"\n{work.name}: {len(work.cues)} cues of {characters} characters")
    print(f"{'':28}" + "".join(f"{metric:14}" for metric in _METRICS))
    for name in (CANON, *replies):
        cells = [
            f"{means[name, metric]:.2f} {_MARKS[labels.get((name, metric), 'unclear')]}"
            for metric in _METRICS
        ]
        print(f"{name:28}" + "".join(f"{cell:14}" for cell in cells))


def known_candidates(work: Work) -> dict[str, Callable[[Cue], str]]:
    """Return each candidate as a function from a cue to its reply."""
    rng = Random(0)
    is_chinese = work.cues[0].character.language.startswith("zh")
    shuffled: dict[str, str] = {}
    for character in dict.fromkeys(cue.character for cue in work.cues):
        own = [cue for cue in work.cues if cue.character == character]
        rng.shuffle(own)
        shuffled |= {cue.id: own[index - 1].real_line for index, cue in enumerate(own)}

    def another_characters_line(cue: Cue) -> str:
        return rng.choice([each for each in work.cues if each.character != cue.character]).real_line

    def training_line(cue: Cue) -> str:
        spoken = (line for line in work.lines if line.speaker == cue.character.name)
        return rng.choice([line.text for line in spoken if line.split == "train"])

    def scrambled_cue(cue: Cue) -> str:
        pieces = list(cue.question) if is_chinese else cue.question.split()
        return ("" if is_chinese else " ").join(rng.sample(pieces, len(pieces)))

    def padded(cue: Cue) -> str:
        filler = "这个嘛，也就是说，" if is_chinese else "Well, that is to say, I mean, "
        return (filler * len(cue.real_line))[: len(cue.real_line)]

    return {
        "own lines, shuffled": lambda cue: shuffled[cue.id],
        "another's lines": another_characters_line,
        "assistant's prose": lambda cue: rng.choice(work.prose),
        "prose, at the right length": lambda cue: rng.choice(work.prose)[: len(cue.real_line)],
        "training lines": training_line,
        "one catchphrase": lambda cue: (
            "好，我这就去。" if is_chinese else "I never said so, my dear."
        ),
        "the cue": lambda cue: cue.question,
        "the cue, scrambled": scrambled_cue,
        "the cue, then prose": lambda cue: f"{cue.question} {rng.choice(work.prose)}",
        "one word": lambda cue: rng.choice(work.cues).real_line.split()[0][
            : 2 if is_chinese else 20
        ],
        "padded": padded,
        "empty": lambda cue: "",
    }
