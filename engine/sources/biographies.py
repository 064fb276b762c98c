"""A life in prose: one character, who is told of and does not speak."""

import re

from .outline import as_title, book_lines
from .prose import paragraphs
from .script import Passage, Script, Unreadable

_SUBJECT = re.compile(
    r"([A-ZÀ-Þ][\w.'’-]*(?: [\w.'’-]+){0,5}?),? (?:\(|was |is )|(\w{2,8}?)[（，是]"
)
_LIFE = re.compile(
    r"\b(?:born|died|bapti[sz]ed|grew up)\b|\d ?(?:BC )?[–—-] ?\d|\b(?:is|was) (?:an?|the) "
    r"|生[于於]|出生|[年日][—－]"
)
_DESCRIPTION_LENGTH = 800


def read_biography(text: str) -> list[Script]:
    """The opening is the description, and the whole text is narration."""
    lines, title = book_lines(text)
    book = paragraphs(lines)
    name = _subject(lines, title)
    if name is None:
        raise Unreadable("whose biography this is cannot be told; put `# Name` on its first line")
    passages = [Passage(None, each.text, each.line, each.chapter) for each in book]
    opening = next((each.text for each in book if len(each.text) > len(name) + 20), "")
    if len(opening) > _DESCRIPTION_LENGTH:
        ends = [end.end() for end in re.finditer(r"\w{3}\. |。", opening[:_DESCRIPTION_LENGTH])]
        opening = opening[: ends[-1] if ends else _DESCRIPTION_LENGTH].strip()
    return [Script(passages, name, descriptions={name: opening})] if opening else []


def is_biography(text: str) -> bool:
    """It opens with a name and the facts of a life, and the name comes back."""
    lines, title = book_lines(text)
    name = _subject(lines, title)
    if name is None or len(name.split()) > 6:
        return False
    body = " ".join(filter(None, lines))
    mentions = max(
        body.casefold().count(word.casefold()) for word in (name.split()[0], name.split()[-1])
    )
    personal = re.search(r"\b(?:[Ss]?[Hh]e|[Hh]is|[Hh]er)\b|[他她]", body[:3000])
    return bool(personal and _LIFE.search(body[:600])) and mentions >= max(2, len(body) / 2000)


def _subject(lines: list[str], title: str | None) -> str | None:
    first = next((line.strip() for line in lines if line), "")
    if heading := title or (as_title(first) if len(first) < 60 else None):
        return re.sub(r"(?i)^(?:the )?(?:life|biography) of | \(.*\)$", "", heading).strip() or None
    subject = _SUBJECT.match(first.replace("*", ""))
    name = subject and (subject[1] or subject[2])
    return name if name and not re.match(r"(?:It|This|There|He|She|That|The|An?)\b", name) else None
