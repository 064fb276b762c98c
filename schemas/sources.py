"""The job file's `sources` and `cast`."""

import re
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, field_validator, model_validator

from .section import JobPath, Section

Format = Literal[
    "play",
    "screenplay",
    "fountain",
    "fdx",
    "vtt",
    "srt",
    "ass",
    "csv",
    "xlsx",
    "json",
    "jsonl",
    "parquet",
    "novel",
    "card",
    "characters",
    "biography",
    "renpy",
    "yarn",
    "ink",
    "sillytavern",
    "telegram",
    "whatsapp",
    "discord",
    "wechat",
    "pasted_chat",
    "lore",
]
Chapter = Annotated[int, Field(ge=0, strict=True)]
Language = Annotated[str, Field(min_length=2)]
# The three-letter and country codes of English and Chinese would pass for other languages.
LANGUAGE_CODE = re.compile(r"other|(?!(?:eng|zho|chi|cn)\b)[a-z]{2,3}(?:-[a-z0-9]{2,8})*")


class Columns(Section):
    """The names of a source table's columns. The usual names are found in any letter case.

    The header must be in the first 50 rows of the file, or of each sheet to be read. Commas,
    semicolons, tabs or `|` separate cells. In JSON, objects at any depth are rows and inherit
    fields from the objects around them; a data frame saved by column, by index, or as `columns` and
    `data` works too. `rolecast cast` counts rows that lack a speaker or a text, and refuses one
    with too many cells or an unclosed quotation mark.
    """

    speaker: str | None = None
    """The column that says who speaks. The usual names include speaker, character, role,
    player, who, name and 角色. A row whose speaker is empty, `NA` or like `[stage direction]` is
    narration.
    """
    text: str | None = None
    """The column of what is said. The usual names include dialogue, utterance, speech, text,
    line, content and 台词.
    """
    work: str | None = None
    """The column of the work's title. The usual names include work, play, movie, film, show,
    series, book and title. An empty cell repeats the one above.
    """
    scene: str | None = None
    """The column of the scene. By default the columns season, episode, chapter, act and scene are
    taken together. An empty cell repeats the one above.
    """


class Source(Section):
    """A source file, folder or glob. A bare string stands for its `path`.

    The limits are 256 MB a file, 512 MB for an expanded archive or Parquet file, 5,000,000 rows a
    sheet or Parquet file, 1,000 different JSON keys, 64 levels of JSON or XML, and 5,000 PDF pages.
    A game script may have 1,000,000 lines and 64 levels of blocks, and a chat log 5,000,000 lines
    or messages. A web page or Word file may have 64 MB of markup, and a page 250 levels.

    In a play, Project Gutenberg's boilerplate, prefaces, cast lists, closing notes and margin
    numbers are dropped. A stage direction between speeches is a line with no speaker, and one
    inside a speech is cut out. Round brackets mark directions only in a file that uses them so. A
    paragraph with no name continues the speech before it, unless it reads as a direction. An
    abbreviated name is completed from the cast list or the directions, if only one name fits. A
    title starts a new work if the contents list it and the speakers change, or if a cast list or
    first act follows.

    In a screenplay, parentheticals, transitions, notes and page marks are dropped. A speech that is
    `(CONT'D)` over a page break is one speech, and speeches side by side are read by column.

    In subtitles, signs, songs, a second language and the repeats of roll-up captions are left out.
    One speaker's captions less than 5 seconds apart are one speech, and 20 seconds of silence start
    a scene. Where few captions have a `NAME:`, it covers only its own sentence, and the other
    captions have no speaker.

    In a card, macros are filled in. `{{user}}` is dropped as a form of address, is "the visitor" in
    narration, and is otherwise a name that varies by card. Creator's notes, `system_prompt` and
    `post_history_instructions` are left out.
    """

    path: JobPath
    """A file, folder or glob. A folder is searched to any depth for the known suffixes, in natural
    order (`ep2` before `ep10`). Folders and globs skip hidden files, READMEs, licences, the job
    file, and the outputs, exports and rating sheets that rolecast wrote inside them. From Python, a
    Polars, pandas or Arrow table may stand in its place.
    """
    work: str | None = None
    """The title of the work that all these files belong to. By default it is the title in each
    file, or else the file's name. Files with the same title are one work, and an exact copy among
    them is read once. Untitled files with the same name are told apart by folder and suffix. A
    game's scripts, or the chat logs of one folder or glob, are one work with the cards of their
    speakers. It is named by Ren'Py's `config.name`, or else by the folder. If the files are named
    one by one, or the folder is the job's own, it is named by the first file.
    """
    format: Format | None = None
    """The reader to use. By default the suffix decides, and then the content: `.txt` is `play`,
    `screenplay`, `fountain`, `novel` or `biography`; `.md` is `play`, `novel` or `biography`;
    `.pdf` is `play`, `screenplay` or `novel`; `.epub` is `play` or `novel`; `.json` is `json` or
    `card`; `.png` and `.charx` are `card`; `.ssa` is `ass`, `.tsv` is `csv` and `.ndjson` is
    `jsonl`. `.fountain`, `.fdx`, `.vtt`, `.srt`, `.ass`, `.csv`, `.xlsx`, `.jsonl` and `.parquet`
    are the formats of those names, or `characters` if the table has one character a row.
    `.rpy` is `renpy`, and `.yarn` and `.ink` are themselves. `.docx` and `.html` are read as their
    text would be, or as `csv` if they are mostly a table of lines. Chat logs are told by their
    content: `sillytavern` (JSON Lines), `telegram` (JSON or HTML), `whatsapp` (text or its zip),
    `discord` (DiscordChatExporter's four formats, or the API's JSON), `wechat` (the exports of
    WeClone, PyWxDump and MemoTrace, or copied text) and `pasted_chat` (text copied from IRC,
    Telegram, Discord, WhatsApp or Slack, or lines of `[10:01] Name: words`). `lore` is
    [a text about the world](lore.md), and the default for a name such as `world_bible.md`.
    """
    chapter: int | None = Field(default=None, ge=0)
    """The chapter that these files belong to, for `as_of` and `secret_until`. By default it comes
    from headings and file names such as "Chapter IV", "Act 2" or `chapter3`, and for a game's
    scripts from their folders' names too. If a character stops at a chapter, every file of their
    work needs one, but for lore and cards; chapter 0 is seen by everyone. What stands above a
    file's first chapter heading is always seen.
    """
    encoding: str | None = None
    """The name of a Python codec, such as `big5`. By default the chardet library detects it. It
    chooses among UTF-8, UTF-16, UTF-32, Windows-874, Windows-1250 to 1256, KOI8-R, GB18030, Big5,
    Shift JIS, EUC-JP and CP949.
    """
    columns: Columns = Columns()
    """The names of a table's columns, where they are not among the usual ones."""
    player: str | None = None
    """In a game script, a further name under which the player speaks. Their choices, a name that
    they type, `Player`, `You`, `Me` and `MC`, and variables such as `mc` or `player_name` are known
    without it.
    """
    mask: bool | None = None
    """Whether to replace phone numbers, mail addresses, keys, passwords, card and account numbers,
    IP addresses and links that hold a secret with a word such as `[phone]`. By default chat logs
    are masked, and nothing else. A sender known only by a number becomes `Contact` and a short
    code. Names, street addresses and what people tell each other stay.
    """

    _parquet: bytes | None = PrivateAttr(default=None)

    @property
    def parquet(self) -> bytes | None:
        """The data frame that was given in place of a path, as the content of a Parquet file."""
        return self._parquet

    @model_validator(mode="wrap")
    @classmethod
    def _accept_data_frame(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        keys = data if isinstance(data, dict) else {"path": data}
        if not hasattr(keys.get("path"), "__arrow_c_stream__"):
            return validate(data)
        source = validate(keys | {"path": "<DataFrame>"})
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.table(keys["path"]), buffer)
        source._parquet = buffer.getvalue().to_pybytes()
        return source

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"unknown encoding '{encoding}'; try utf-8 or windows-1252") from None
        return encoding


class CharacterSpec(Section):
    """What you know about a character. It overrides what the readers and the teacher find.

    With a `description`, no profile is drafted.

    A drafted fact or untranslated catchphrase is dropped once its lines leave the source, and so is
    anything drafted that holds a phrase of `filters.blocklist`.
    """

    aliases: list[str] = []
    """Other speakers who are this character. An alias written as Work/Name joins a speaker of
    another work.
    """
    description: str | None = Field(default=None, min_length=1)
    """Who the character is, addressed to them ("You are ..."). With this key a character needs no
    source. A name that nearly matches a speaker's is then refused as a slip; write it as `New
    Work/Name` if it is meant.
    """
    catchphrases: list[str] | None = None
    """Phrases that the character is known for. By default they are found by counting: what the
    character says again and again, and others do not. Many have none.
    """
    style: str | None = Field(default=None, min_length=1)
    """The length and form of the character's replies, such as "One to three sentences. Actions in
    *asterisks*." The teacher follows it, and it is in the student's system prompt. It takes the
    place of the habits that are counted from their lines.
    """
    machine: bool | None = None
    """Whether the character is a machine, who may say that they are an AI. By default they
    are one if the description calls them one, and the teacher agrees.
    """
    language: Language | Annotated[list[Language], Field(min_length=1)] | None = None
    """The language of the samples, as a code such as `en`, `fr`, `zh-Hans` or `zh-Hant`. A list
    gives samples, and a row in `characters`, in each language. By default it is `en` or `zh` where
    the lines show it, and otherwise `other`. The Chinese script is told from the character's lines,
    or else from their source or description. In a language other than the source's, catchphrases
    are translated, and a card's description is redrafted, as is yours if the list has several. Four
    of the character's lines are quoted in the system prompt, since examples shown as turns would
    teach the wrong language. Passages are shown as they are, and a reply in their language is
    rejected. Passages, scale questions, built-in topics and built-in instructions have one split in
    all languages. What the teacher writes is not compared across them.
    """
    weight: float = Field(default=1, ge=0)
    """Multiplies every recipe's `samples` for this character."""
    as_of: Chapter | Annotated[list[Chapter], Field(min_length=1)] | None = None
    """The last chapter that the character knows of. A list gives a character for each, whom
    `chat` and `students` know as `Name@2`.
    """

    @property
    def chapters(self) -> list[int]:
        """The `as_of` key as a list without repeats, which is empty if the key is not given."""
        return [self.as_of] if isinstance(self.as_of, int) else sorted(set(self.as_of or ()))

    @property
    def languages(self) -> list[str]:
        """The `language` key as a list, which is empty if the key is not given."""
        if isinstance(self.language, str):
            return [self.language]
        return self.language or []


class CastSpec(Section):
    """Which speakers become characters.

    Cards, biographies and characters that have a `description` but no source are in the cast
    whatever `min_speeches` and `top` say.
    """

    min_speeches: int = Field(default=25, ge=1)
    """The number of speeches that a speaker needs to be in the cast."""
    names: list[str] | None = Field(default=None, min_length=1)
    """Cast exactly these speakers, each written as Name, Work/Name or your id for them."""
    top: int | None = Field(default=None, gt=0)
    """Cast only this many speakers: those with the most speeches."""
    attribution: Literal["rules", "teacher"] = "rules"
    """With `teacher`, the teacher is asked who speaks the quotations in a novel that the rules
    leave unknown. `min_speeches` and `top` apply afterwards, but `names` and `characters` must use
    names that the rules find. A request has up to ten quotations (one for a small teacher), with
    the text and speakers around them. The teacher may name one of the work's speakers or someone in
    the passage, and any other answer leaves the quotation unknown. An attributed quotation keeps
    its `line_id` and loses its tags. Editing a chapter buys only the requests near the edit again,
    and changing aliases buys none. `rolecast cast` still shows the rules' result alone.
    """
    profile_parts: int = Field(default=8, gt=0)
    """The most requests in which the teacher reads a character's lines, and those that name them,
    for the facts of their profile. Each holds up to 3,000 tokens, or 500 for a small teacher. The
    parts span the whole work, and where it has more text, each keeps its most telling lines. A
    change applies to profiles that are not yet drafted.
    """
    characters: dict[str, CharacterSpec] = {}
    """What you know about each character, by Name or Work/Name. A bare name applies in every work
    that has it.
    """

    @field_validator("characters")
    @classmethod
    def _check_language_codes(
        cls, characters: dict[str, CharacterSpec]
    ) -> dict[str, CharacterSpec]:
        for name, spec in characters.items():
            for language in spec.languages:
                if not LANGUAGE_CODE.fullmatch(language.lower()):
                    raise ValueError(
                        f"{name}'s language is '{language}'; write a code such as en, zh or zh-Hant"
                    )
        return characters
