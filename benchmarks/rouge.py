"""ROUGE-L against rouge-score, on the same replies and references, tokenising included.

    python benchmarks/rouge.py OUT

OUT is an output folder. If it has been judged, the replies are the candidates'; otherwise each
sample's answer is scored against the next sample's references. Only Latin-script texts are used,
since rouge-score reads no other. Neither side keeps anything from one reply to the next.
"""

import argparse
import sys
import time
from collections.abc import Callable

import polars as pl
from rouge_score.rouge_scorer import RougeScorer

from rolecast.engine.judging.rouge import rouge_l
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import scan_table
from rolecast.schemas.errors import BadInput
from rolecast.schemas.judge import Rouge

Case = tuple[str, list[str]]
ROUNDS = 5
SECONDS_A_ROUND = 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description="ROUGE-L against rouge-score")
    parser.add_argument("output", help="an output folder with samples")
    try:
        cases = load(Output.at(parser.parse_args().output))
    except BadInput as error:
        sys.exit(str(error))
    if not cases:
        sys.exit("the output holds no Latin-script samples")
    scorer, options = RougeScorer(["rougeL"]), Rouge()
    sides = {
        "rouge-score": lambda reply, refs: scorer.score_multi(refs, reply)["rougeL"].fmeasure,
        "rolecast": lambda reply, refs: rouge_l(reply, refs, options),
    }
    gap = max(abs(sides["rouge-score"](*case) - sides["rolecast"](*case)) for case in cases)
    # Rounds alternate, so that a busy moment does not fall on one side alone.
    rounds = [{name: rate(score, cases) for name, score in sides.items()} for _ in range(ROUNDS)]
    best = {name: max(timed[name] for timed in rounds) for name in sides}

    pairs = sum(len(references) for _, references in cases)
    length = sum(len(reply.split()) for reply, _ in cases) / len(cases)
    print(f"{len(cases)} replies of {length:.0f} words on average, {pairs} pairs")
    for name, speed in best.items():
        print(f"{name:12} {speed * pairs:10,.0f} pairs/s")
    print(f"{best['rolecast'] / best['rouge-score']:.1f} times as fast; largest gap {gap:.1e}")
    if gap > 1e-12:
        sys.exit("the scores differ")


def load(output: Output) -> list[Case]:
    answer = pl.col("messages").list.last().struct.field("content")
    samples = scan_table(output, "samples").select(
        sample_id="id",
        reply=answer,
        references=pl.when(pl.col("references").list.len() > 0)
        .then("references")
        .otherwise(pl.concat_list(answer)),
    )
    if output.table("scores").exists():
        replies = (
            scan_table(output, "scores")
            .filter(pl.col("metric") == "rouge_l", pl.col("value").is_not_null())
            .unique(["sample_id", "candidate"], maintain_order=True)
        )
        cases = replies.select("sample_id", "reply").join(samples.drop("reply"), on="sample_id")
    else:
        cases = samples.with_columns(pl.col("reply").shift(1)).drop_nulls()
    text = pl.col("reply") + pl.col("references").list.join(" ")
    latin = ~text.str.contains(r"[\p{L}&&\P{Latin}]")
    return cases.filter(latin).select("reply", "references").collect().rows()


def rate(score: Callable[[str, list[str]], float], cases: list[Case]) -> float:
    """Passes over all the cases a second."""
    passes, start = 0, time.perf_counter()
    while (spent := time.perf_counter() - start) < SECONDS_A_ROUND:
        for reply, references in cases:
            score(reply, references)
        passes += 1
    return passes / spent


if __name__ == "__main__":
    main()
