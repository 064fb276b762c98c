"""A small generated output, a scripted judge, and a quickly trained student."""

import json
import re
from dataclasses import dataclass, field

import polars as pl

from rolecast.engine.hashing import digest
from rolecast.engine.store.output import Output
from rolecast.engine.store.tables import to_arrow
from rolecast.jobs import judge
from rolecast.schemas.job import Job
from rolecast.schemas.records import Character, Line, Sample
from rolecast.schemas.requests import Reply
from tests.support.fake_provider import unused_url
from tests.support.scripted_executor import ScriptedExecutor
from tests.support.tables import publish_table
from tests.support.tiny_model import single_threaded

HABITS = {"Ada": "indeed", "Bo": "matey"}


def sample(name, number, recipe="role_gpt", split="test", **fields):
    """Build a sample whose answer opens with the character's habitual word."""
    answer = f"{HABITS[name]} the tide turns"
    general = recipe == "role_gpt"
    texts = {"system": f"You are {name}.", "user": f"{recipe} {number}?", "assistant": answer}
    row = {
        "id": digest(name, recipe, number),
        "character_id": name.lower(),
        "character": name,
        "work": "Harbour",
        "language": "en",
        "recipe": recipe,
        "split": split,
        "group": f"{recipe}{number}",
        "slot": str(number),
        "attempt": 0,
        "messages": [{"role": role, "content": text} for role, text in texts.items()],
        "references": [answer, "no idea"] if general else [answer],
        "plain_answer": "the tide" if general else None,
        "evidence": [],
        "teacher": "teacher",
        "meta": "{}",
    }
    return Sample(**row | fields)


def held_out(each=12):
    """Build `each` test samples for each character and each of two recipes."""
    recipes = ("role_gpt", "context_instruct")
    return [sample(name, n, recipe) for name in HABITS for recipe in recipes for n in range(each)]


def for_training():
    """Build four training samples for each character."""
    return [sample(name, 100 + number, split="train") for name in HABITS for number in range(4)]


def publish(folder, samples, language="en"):
    """Publish the samples, with two characters and a play in which both speak."""
    output = Output.at(folder / "out")
    cast = [
        Character(name.lower(), name, "Harbour", language, (), 20 + n, "A sailor.", ("All hands",))
        for n, name in enumerate(HABITS)
    ]
    speeches = [
        (name, f"{HABITS[name]} {n} " + "and so " * (5 + n)) for name in HABITS for n in range(20)
    ]
    speeches += [
        ("Ada", "All hands indeed! " + "and so " * 9),
        ("Bo", "Ada, matey, " + "and so " * 9),
    ]
    lines = [
        Line(f"l{n}", "Harbour", "1", n, *line, "play.txt", n) for n, line in enumerate(speeches)
    ]
    for table, rows in {"characters": cast, "lines": lines, "samples": samples}.items():
        publish_table(output, table, [to_arrow(table, rows)])
    return output


def make_job(folder, url=None, candidates=(), judge=None, **keys):
    """Build a job whose teacher, judge and candidates are all models at `url`."""

    def model(name):
        return {"model": name, "base_url": url or unused_url(), "price": {"input": 1, "output": 1}}

    spec = {"model": model("judge"), "candidates": {name: model(name) for name in candidates}}
    data = {"output": "out", "sources": ["play.txt"], "teacher": model("teacher"), "workers": 1}
    data |= {"judge": spec | (judge or {})} | keys
    return Job.model_validate(data, context={"folder": folder})


def respond(model, messages):
    """`good` has the character's habit, `long` has it and rambles, and the teacher lacks it."""
    habit = next(word for name, word in HABITS.items() if name in messages[0]["content"])
    if model != "judge":
        rambling = f"{habit} the tide turns or so they say"
        return {"good": f"{habit} the tide turns", "long": rambling}.get(model, "the tide")
    shown = shown_replies(messages)
    order = sorted(shown, key=lambda letter: (habit not in shown[letter], len(shown[letter])))
    return json.dumps({"reason": "It has the habit.", "winner": order[0], "ranking": order})


def shown_replies(messages):
    """Return the replies in a request to the judge, by letter."""
    return dict(re.findall(r"<reply (\w)>\n(.*?)\n</reply", messages[-1]["content"], re.S))


@dataclass
class RecordingProvider:
    """Runs `judge`, and replies by `respond` unless `override(model, request)` gives a reply."""

    override: object = None
    asked: list = field(default_factory=list)

    def of(self, model):
        return [request for name, request in self.asked if name == model]

    def judge(self, job):
        return judge(job, executor_factory=lambda out, *_: ScriptedExecutor(out, self._complete))

    async def _complete(self, model, request):
        self.asked.append((model.model, request))
        reply = self.override(model.model, request) if self.override else None
        return reply or Reply(respond(model.model, request.messages))


class ScriptedJudging:
    """Runs `judge`. `respond(model, text, request)` is given the whole prompt as one text."""

    def __init__(self, folder):
        self.folder = folder
        self.output = Output.at(folder / "out")
        self.keys = {}

    def judge(self, respond, **keys):
        """Afterwards, `turns` holds the names of the models that each live step needed."""
        self.respond = respond
        self.asked = []
        self.turns = []
        job = make_job(self.folder, candidates=["good"], judge={"sample": 0} | keys, **self.keys)
        return judge(job, executor_factory=self._executor)

    def of(self, model):
        return [text for name, text in self.asked if name == model]

    def scores(self, **where):
        return pl.read_parquet(self.output.table("scores")).filter(**where)

    def write(self, *rows):
        (self.folder / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return "own.jsonl"

    def _executor(self, output, *_):
        turns = self.turns

        class RecordingExecutor(ScriptedExecutor):
            def run_live(self, shards, label):
                turns.append({model.model for shard in shards for model in shard.models})
                results = super().run_live(shards, label)
                for shard, result in zip(shards, results, strict=True):
                    assert self.stopped or result.stats.done == shard.size
                return results

        return RecordingExecutor(output, self._complete)

    async def _complete(self, model, request):
        text = "\n".join(turn["content"] for turn in request.messages)
        self.asked.append((model.model, text))
        reply = self.respond(model.model, text, request)
        if isinstance(reply, Reply):
            return reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


def train_here(job, report=lambda progress: False):
    """Train the job's students in this process."""
    import torch

    from rolecast.engine.training.dataset import tokenize_dataset
    from rolecast.engine.training.loop import train_adapter
    from rolecast.engine.training.run import plan_training_runs

    output = Output.at(job.output)
    with single_threaded():
        for name, student in job.students.items():
            for run in plan_training_runs(output, name, student, job.seed):
                dataset = tokenize_dataset(run, output.scratch / "examples")
                train_adapter(run, dataset, torch.device("cpu"), report)


def student(model, **keys):
    """Return the settings of a student that trains in a moment."""
    quick = {"epochs": 2, "learning_rate": 0.05, "held_out": 0, "dtype": "float32"}
    return {"model": str(model)} | quick | keys


def find(estimates, candidate, metric, **where):
    """Return the only matching estimate, by default the one over all of the `test` split."""
    where = {"split": "test", "recipe": None, "character_id": None} | where
    where |= {"candidate": candidate, "metric": metric}
    [match] = [
        estimate
        for estimate in estimates
        if all(getattr(estimate, name) == value for name, value in where.items())
    ]
    return match


def without_self_judged(scores):
    """Drop what a stored output's teacher, as its judge, was asked in order to judge itself."""
    return scores.filter((pl.col("candidate") != "teacher") | (pl.col("metric") == "rouge_l"))


def comparable(name, table):
    """Return a stored table without what a later reader rightly changes.

    A novel's speech that ended in a comma now ends in a full stop, and so has a new id.
    """
    if name != "lines":
        return table
    return table.drop("line_id").with_columns(pl.col("text").str.replace(",$", "."))


def printed(summary):
    """Return a summary's text on one line."""
    return " ".join(str(summary).split())


def rating(score):
    """Return the judge's reply to a request for a rating."""
    return {"analysis": "So it reads.", "score": score}


def is_chinese(text):
    return bool(re.search("[\u4e00-\u9fff]", text))
