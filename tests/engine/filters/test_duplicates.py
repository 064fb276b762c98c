import json
import random
from pathlib import Path

import pytest

from rolecast.engine import recipes
from rolecast.engine.filters.duplicates import NearDuplicates
from rolecast.schemas.filters import Filters

TEMPLATE = (
    "Read the following remark by a customer with great care, weigh its tone and choice of words, "
    "and decide whether the customer is pleased or annoyed with"
)


def index_of(*texts, similarity=None):
    index = NearDuplicates(similarity or Filters().similarity)
    for text in texts:
        index.add(text)
    return index


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Who are you?", "who are you"),
        ("What's your favourite season?", "Please tell me, which is your favorite season?"),
        ("How do I mend a torn sail?", "What is the best way to mend torn sails?"),
        ("Why did you leave the island?", "Why did you leave the island so suddenly?"),
        ("How do frogs and toads differ?", "How do toads and frogs differ?"),
        ("Why don't you like geese?", "Why do you not like geese?"),
        ("你为什么离开家乡？", "请问你为何离开了家乡呢？"),
        ("怎樣才能學好游泳？", "如何學好游泳？"),
    ],
)
def test_a_rewording_is_found_from_either_side(first, second):
    assert index_of(first).match(second) == first
    assert index_of(second).match(first) == second


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("What is the capital of Peru?", "What is the capital of Chad?"),
        ("Why did you leave the island?", "When did you leave the island?"),
        ("Do you trust the old harbour master?", "Do you not trust the old harbour master?"),
        ("What is 12 + 3?", "What is 12 * 3?"),
        ("Convert miles to feet and round it.", "Convert feet to miles and round it."),
        ("Who is Biscuit?", "Who is Biscuit's owner?"),
        ("What is love?", "What do you love?"),
        (f"{TEMPLATE} the soup.", f"{TEMPLATE} the waiter."),
        (f"{TEMPLATE} us: it was good", f"{TEMPLATE} us: it is very good"),
        (f"Who spoke?\n{TEMPLATE}", f"Who listened?\n{TEMPLATE}"),
        ("法国的首都是哪里？", "德国的首都是哪里？"),
        ("把这句话改得客气些：快走", "把这句话改得客气些：快走吧"),
        ("👍", "👎"),
    ],
)
def test_a_difference_that_matters_makes_a_new_question(first, second):
    assert index_of(first).match(second) is None
    assert index_of(second).match(first) is None


def test_a_similarity_of_one_finds_only_exact_repeats():
    index = index_of("How do I mend a sail?", similarity=1)
    assert index.match("how do i mend a sail") == "How do I mend a sail?"
    assert index.match("How can I mend a sail?") is None


def test_the_index_gives_the_earliest_match_that_comparing_every_pair_would():
    rng = random.Random(0)
    vocabulary = [a + b for a in ("ba", "ko", "mu", "zi") for b in ("lak", "rom", "pun")]
    texts = [" ".join(rng.sample(vocabulary, rng.randint(2, 6))) for _ in range(160)]
    earlier = texts[:100]
    queries = [text for text in texts[100:] if text not in earlier]
    expected = [
        next((text for text in earlier if index_of(text).match(query)), None) for query in queries
    ]
    index = index_of(*earlier)
    assert [index.match(query) for query in queries] == expected
    assert any(expected)


@pytest.mark.parametrize(("language", "size"), [("en", 150), ("zh", 80)])
def test_the_starter_instructions_hold_no_near_duplicates(language, size):
    path = Path(recipes.__file__).with_name(f"starter.{language}.jsonl")
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    index = index_of()
    for row in rows:
        assert row["output"]
        assert index.match(row["instruction"]) is None
        index.add(row["instruction"])
    assert len(rows) >= size
