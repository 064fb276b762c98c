"""Game scripts, chat logs, Word files and web pages of any size, for `reading.py` to time."""

import random
from datetime import timedelta

from tests.support.chat_exports import CHAT, EXPORTS
from tests.support.game_scripts import WRITERS, random_story
from tests.support.rich_documents import SPEECHES, bare_word_file, page


def made_up_files(lines: int) -> dict[str, bytes]:
    """Return a file of each format, by name."""
    rng = random.Random(0)
    story = random_story(rng)
    count = story.count
    while count < lines:
        part = random_story(rng)
        story.labels += part.labels
        count += part.count
    chat = [
        message._replace(time=message.time + timedelta(days=day))
        for day in range(lines // len(CHAT))
        for message in CHAT
    ]
    speeches = SPEECHES * (lines // len(SPEECHES))
    texts = {name: write(story) for name, write in WRITERS.items()}
    logs = [name for name in EXPORTS if "whatsapp" not in name] + ["whatsapp_ios.txt"]
    texts |= {name: EXPORTS[name](chat) for name in logs}
    texts |= {f"{layout}.html": page(layout, speeches) for layout in ("paragraphs", "table")}
    files = {name: text.encode() for name, text in texts.items()}
    return files | {"play.docx": bare_word_file(speeches)}
