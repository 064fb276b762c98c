"""How often two runs of one simulated model, with different seeds, show no difference."""

from collections import defaultdict
from collections.abc import Callable
from random import Random
from statistics import fmean

from rolecast.engine.characters.cues import Cue
from rolecast.engine.judging.metrics import MetricEstimate

from .works import Work

_METRICS = ("tell_apart", "voice_match", "on_topic", "copied")


def print_coverage(work: Work, trials: int) -> None:
    """Print the share of 95% intervals that hold the truth, for each model and metric.

    A difference's truth is 0, and a figure's is its mean over all the runs.
    """
    print(f"\n{work.name}: {len(work.cues)} cues, {trials} runs, each against the next")
    print(f"{'':46}" + "".join(f"{metric:>13}" for metric in _METRICS))
    for name, model in simulated_models(work).items():
        found: dict[tuple[str, str], list[MetricEstimate]] = defaultdict(list)
        runs = {
            str(seed): {cue.id: model(cue, Random(f"{seed} {cue.id}")) for cue in work.cues}
            for seed in range(trials)
        }
        next_runs = {str(seed): str((seed + 1) % trials) for seed in range(trials)}
        figures, differences = work.estimate(runs, next_runs)
        for each in differences:
            kind = "difference, by character" if each.character_id else "difference"
            found[kind, each.metric].append(each)
        for each in figures:
            if each.candidate in runs and not each.character_id:
                found["figure", each.metric].append(each)
        for kind in ("difference", "difference, by character", "figure"):
            shares = [_share_covering(found[kind, metric], kind == "figure") for metric in _METRICS]
            print(f"{name:20}{kind:26}" + "".join(f"{share:13.2f}" for share in shares))


def simulated_models(work: Work) -> dict[str, Callable[[Cue, Random], str]]:
    """Return models whose `tell_apart` is near 0.5, and well above it."""
    spoken: dict[str | None, list[str]] = defaultdict(list)
    for line in work.lines:
        if line.split != "canon":
            spoken[line.speaker].append(line.text)

    def own_line(cue: Cue, rng: Random) -> str:
        return rng.choice(spoken[cue.character.name])

    def half_prose(cue: Cue, rng: Random) -> str:
        return own_line(cue, rng) if rng.random() < 0.5 else rng.choice(work.prose)

    return {"own lines": own_line, "half of them prose": half_prose}


def _share_covering(estimates: list[MetricEstimate], is_figure: bool) -> float:
    truth = fmean(each.mean for each in estimates) if is_figure else 0
    with_interval = [each for each in estimates if each.low is not None]
    covering = [not (each.above(truth) or each.below(truth)) for each in with_interval]
    return fmean(covering) if covering else float("nan")
