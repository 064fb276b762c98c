"""The size of requests whose replies an output already has."""

from pathlib import Path

from rolecast.engine.models.request_size import gets_small_requests
from rolecast.engine.store.journal import Journal
from rolecast.engine.store.locations import parse_location
from rolecast.schemas.models import ModelSpec
from rolecast.schemas.requests import Reply

FORMAT_1_JOURNAL = Path(__file__).parents[2] / "fixtures/format-1/out/journal"


def test_a_model_with_replies_from_format_1_is_asked_as_it_was(tmp_path):
    for segment in FORMAT_1_JOURNAL.glob("work-*/attribution/*"):
        (tmp_path / segment.name).write_bytes(segment.read_bytes().replace(b'"fake"', b'"fake-3b"'))
    partition = parse_location(str(tmp_path))
    assert not gets_small_requests(ModelSpec(model="fake-3b"), partition)
    assert gets_small_requests(ModelSpec(model="other-3b"), partition)
    assert gets_small_requests(ModelSpec(model="fake-3b", size="3B"), partition)


def test_later_replies_leave_the_size_to_the_model(tmp_path):
    partition = parse_location(str(tmp_path))
    journal = Journal(partition, "a-run")
    journal.put("key", Reply(text="Edda"), model="fake-3b", source="api")
    journal.close()
    assert gets_small_requests(ModelSpec(model="fake-3b"), partition)
