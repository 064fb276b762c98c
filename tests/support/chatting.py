"""A trained tiny student to chat with, and ways to watch and script its model."""

from functools import cache

from rolecast.engine.inference import chat
from rolecast.engine.models.local import packed
from rolecast.engine.store.tables import to_arrow
from rolecast.schemas.records import Line
from tests.support.judging import for_training, make_job, publish, sample, student, train_here
from tests.support.tables import publish_table
from tests.support.tiny_model import save_tiny_model, tiny_tokenizer

CONTEXT = 400
GREETING = "Ahoy!"


@cache
def trained_job(base_folder):
    """`small` plays Ada and Bo, and `solo` has an adapter for Ada alone. Bo has a greeting."""
    folder = base_folder / "chatting"
    staged = sample("Ada", 0, "experiences", "train")
    staged.messages[0]["content"] += "\nAt sea."
    output = publish(folder, [staged, *for_training()])
    greeting = Line("l0", "Harbour", "Greeting 1", 0, "Bo", GREETING, "bo.json", 1)
    publish_table(output, "lines", [to_arrow("lines", [greeting])])
    model = save_tiny_model(folder / "tiny", max_position_embeddings=CONTEXT)
    students = {
        "small": student(model),
        "solo": student(model, epochs=1, per_character=True, characters=["Ada"]),
    }
    sampling = {"max_tokens": 4, "temperature": 0}
    job = make_job(folder, students=students, judge={"sampling": sampling})
    train_here(job)
    return job


def record_requests(monkeypatch):
    """Return a list that gets each request which reaches the model."""
    requests = []
    stream_reply = chat.stream_reply

    def recording(replica, request, on_text):
        requests.append(request)
        return stream_reply(replica, request, on_text)

    monkeypatch.setattr(chat, "stream_reply", recording)
    return requests


def turn_texts(request):
    return [message["content"] for message in request.messages]


def script_replies(monkeypatch, text):
    """Make every reply this text. Returns a list that gets the batch's size at each step."""
    tokenizer = tiny_tokenizer()
    tokens = [*tokenizer.encode(text), tokenizer.eos_token_id]
    batch_sizes = []

    def scripted(_logits, sequences):
        batch_sizes.append(len(sequences))
        return [tokens[len(each.tokens) - each.prompt_length] for each in sequences]

    monkeypatch.setattr(packed, "sample_tokens", scripted)
    return batch_sizes
