"""`rolecast chat`: talk to a character as a student plays them."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress

from ..engine.inference.chat import Conversation, find_persona
from ..engine.migration.leftovers import check_uploads_ended
from ..engine.migration.students import migrate_students
from ..engine.progress import log
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from .job_file import JobLike, load_job


def chat(
    job: JobLike, character: str | None = None, student: str | None = None, *, dtype: str = "auto"
) -> None:
    """Chat on stdin and stdout. Each line is a turn, replies stream, and `/new` starts afresh.

    `student` is a student's name, or NAME-base for its base model with the same prompt. The
    defaults are the first student, and the character with the most speeches among those it learnt.
    `dtype` is the precision, as for a local model.
    """
    job = load_job(job)
    output = Output.at(job.output)
    check_uploads_ended(output)
    migrate_students(output)
    persona = find_persona(job, output, character, student, dtype)
    if persona.warning:
        log(f"Warning: {persona.warning}")
    log(f"Loading {persona.candidate} as {persona.name}")
    conversation = Conversation(persona, job.judge.sampling)
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        log("/new forgets the conversation, Ctrl-C cuts a reply short, and Ctrl-D leaves.")
    for line in _read_turns(at_terminal):
        if line == "/new":
            conversation.clear_history()
        elif at_terminal:
            _reply_at_terminal(conversation, line)
        else:
            _print_reply(conversation, line)


def _read_turns(at_terminal: bool) -> Iterator[str]:
    """Yield the lines that are not blank, until the input ends or Ctrl-C at a terminal."""
    if at_terminal:
        # Importing it gives input() editing and history. Windows has none.
        with suppress(ImportError):
            import readline  # noqa: F401
    while True:
        try:
            line = input("You: " if at_terminal else "")
        except EOFError:
            break
        except KeyboardInterrupt:
            if not at_terminal:
                raise
            break
        except UnicodeDecodeError:
            raise BadInput(f"the input is not {sys.stdin.encoding} text; convert it") from None
        if line.strip():
            yield line.strip()
    if at_terminal:
        log("")


def _reply_at_terminal(conversation: Conversation, line: str) -> None:
    """Print a reply. Neither Ctrl-C nor a turn that is too long ends the chat."""
    print(f"{conversation.persona.name}: ", end="", flush=True)
    try:
        _print_reply(conversation, line)
    except KeyboardInterrupt:
        print()
    except BadInput as error:
        log(f"({error})")


def _print_reply(conversation: Conversation, line: str) -> None:
    with closing(conversation.reply(line)) as chunks:
        for chunk in chunks:
            print(chunk, end="", flush=True)
    print(flush=True)
