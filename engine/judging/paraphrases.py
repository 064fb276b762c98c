"""Finding the `test` questions that say in other words what a training sample asks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from ..recipes.catalog import PublishedTraits
from ..store.output import Output
from ..text.language import primary_language
from ..text.words import words
from .embedding_cache import EmbeddingCache
from .questions import held_out_samples, trained_samples

# A cue such as "Yes." or "Go on." asks nothing that could be learnt.
_MIN_WORDS = 3
# The scope of general instructions, which are held out for all characters at once.
_EVERYONE = ""
_USER_TURNS = pl.col("messages").list.filter(pl.element().struct.field("role") == "user")


class ParaphraseModel(NamedTuple):
    """An embedding model, and the cosine similarity from which two questions count as one."""

    name: str
    threshold: float


# benchmarks/paraphrases.py chooses the thresholds.
ENGLISH_MODEL = ParaphraseModel("sentence-transformers/all-MiniLM-L6-v2", 0.7)
MULTILINGUAL_MODEL = ParaphraseModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 0.8
)


def paraphrased_ids(
    output: Output, sample_ids: Sequence[str], former_groups: Collection[str]
) -> set[str]:
    """Return those of the samples that are in `test`, and paraphrase one that is trained on.

    A general instruction is compared with every character's, and any question with its own
    character's. Only a chat's first question counts, since a later one depends on its context.
    """
    held_out = held_out_samples(output).filter(
        pl.col("id").is_in(list(sample_ids)), _USER_TURNS.list.len() == 1, split="test"
    )
    tested = _scoped_questions(output, held_out).collect(engine="streaming")
    trained = _scoped_questions(output, trained_samples(output, former_groups))
    ids: set[str] = set()
    for (language,), questions in tested.group_by("language"):
        model = ENGLISH_MODEL if primary_language(language) == "en" else MULTILINGUAL_MODEL
        scopes = questions.lazy().select("language", "scope").unique()
        in_scope = trained.join(scopes, on=["language", "scope"], how="semi")
        found = _paraphrases(
            output, model, _scopes_by_text(questions.lazy()), _scopes_by_text(in_scope)
        )
        rows = questions.select("id", "scope", "text").iter_rows()
        ids.update(sample_id for sample_id, scope, text in rows if (scope, text) in found)
    return ids


def _scoped_questions(output: Output, samples: pl.LazyFrame) -> pl.LazyFrame:
    """Return each sample's first question, with the `scope` that it is compared within.

    The cue of a real line is no question: a like cue elsewhere does not give its reply away.
    """
    published = PublishedTraits(output)
    recipes = samples.select("recipe").unique().collect()["recipe"]
    traits = {recipe: published.of(recipe) for recipe in recipes}
    asking = [name for name, each in traits.items() if each.replies_by_model]
    general = [name for name, each in traits.items() if each.score == "cus"]
    is_general = pl.col("recipe").is_in(general)
    questions = samples.filter(pl.col("recipe").is_in(asking)).select(
        "id",
        "language",
        text=_USER_TURNS.list.first().struct.field("content"),
        scope=pl.when(is_general)
        .then(pl.concat_list("character_id", pl.lit(_EVERYONE)))
        .otherwise(pl.concat_list("character_id")),
    )
    return questions.drop_nulls("text").explode("scope")


def _scopes_by_text(questions: pl.LazyFrame) -> dict[str, list[str]]:
    """Return the scopes of each distinct question that is long enough to compare."""
    distinct = questions.select("text", "scope").unique().collect(engine="streaming")
    by_text = distinct.sort("scope", "text").group_by("text", maintain_order=True).agg("scope")
    return {text: scopes for text, scopes in by_text.iter_rows() if len(words(text)) >= _MIN_WORDS}


def _paraphrases(
    output: Output,
    model: ParaphraseModel,
    tested: dict[str, list[str]],
    trained: dict[str, list[str]],
) -> set[tuple[str, str]]:
    """Return the scope and text of each tested question that is near a trained one there."""
    if not tested or not trained:
        return set()
    cache = EmbeddingCache(output, model.name)
    batches = list(cache.embed(list(tested)))
    texts = [text for batch in batches for text in batch.texts]
    vectors = np.concatenate([batch.vectors for batch in batches])
    tested_rows = _rows_by_scope(texts, tested)
    found = set()
    for batch in cache.embed(list(trained)):
        for scope, trained_rows in _rows_by_scope(batch.texts, trained).items():
            rows = tested_rows.get(scope, [])
            nearest = (vectors[rows] @ batch.vectors[trained_rows].T).max(axis=1)
            is_near = nearest >= model.threshold
            found.update((scope, texts[row]) for row in compress(rows, is_near))
    return found


def _rows_by_scope(texts: list[str], scopes: dict[str, list[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, text in enumerate(texts):
        for scope in scopes[text]:
            rows[scope].append(row)
    return rows
