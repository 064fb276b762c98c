"""`rolecast chat`: talk to a character as a student plays them."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress

from ..engine.execution.event_loop import EventLoopThread
from ..engine.inference.chat import ChatService
from ..engine.inference.student_cast import StudentCast
from ..engine.inference.terminal_chat import TerminalChat
from ..engine.migration.leftovers import check_uploads_ended
from ..engine.migration.students import migrate_students
from ..engine.progress import log
from ..engine.store.output import Output
from ..schemas.errors import BadInput
from ..schemas.job import Job
from .job_file import JobLike, load_job

_CACHE_TOKENS = 8192


def chat(
    job: JobLike,
    character: str | None = None,
    student: str | None = None,
    *,
    dtype: str = "auto",
    thoughts: bool = False,
) -> None:
    """Chat on stdin and stdout. Each line is a turn or a command, and `/help` lists those.

    `student` is a student's name, or NAME-base for its base model with the same prompt. The
    defaults are the first student, and the character with the most speeches among those it learnt.
    `dtype` is the precision, as for a local model. `thoughts` shows `<thought>` passages.
    """
    job = load_job(job)
    cast = open_student_cast(job, student, dtype)
    member = cast.played.members[0] if character is None else cast.everyone.find(character)
    service = ChatService(job.judge.sampling, _CACHE_TOKENS, shows_thoughts=thoughts)
    at_terminal = sys.stdin.isatty()
    session = TerminalChat(cast, service, member, at_terminal=at_terminal)
    with closing(EventLoopThread()) as loop:
        try:
            loop.run(session.start())
            for line in _read_lines(at_terminal):
                if at_terminal:
                    _handle_at_terminal(loop, session, line)
                else:
                    loop.run(session.handle(line))
        finally:
            loop.run(service.aclose())


def open_student_cast(job: Job, student: str | None, dtype: str) -> StudentCast:
    """Find whom a student plays, in an output of any format, and warn if it is stale."""
    output = Output.at(job.output)
    check_uploads_ended(output)
    migrate_students(output)
    cast = StudentCast(job, output, student, dtype)
    if warning := cast.warning():
        log(f"Warning: {warning}")
    return cast


def _read_lines(at_terminal: bool) -> Iterator[str]:
    """Yield the lines that are not blank, until the input ends or a second Ctrl-C at a terminal.

    The first may have been meant for a reply that had just ended, and must not lose the chat.
    """
    if at_terminal:
        # Importing it gives input() editing and history. Windows has none.
        with suppress(ImportError):
            import readline  # noqa: F401
    was_interrupted = False
    while True:
        try:
            line = input("You: " if at_terminal else "")
        except EOFError:
            break
        except KeyboardInterrupt:
            if not at_terminal:
                raise
            if was_interrupted:
                break
            was_interrupted = True
            log("\nCtrl-D leaves, and so does another Ctrl-C.")
            continue
        except UnicodeDecodeError:
            raise BadInput(f"the input is not {sys.stdin.encoding} text; convert it") from None
        was_interrupted = False
        if line.strip():
            yield line.strip()
    if at_terminal:
        log("")


def _handle_at_terminal(loop: EventLoopThread, session: TerminalChat, line: str) -> None:
    """Neither Ctrl-C nor a mistake, such as a turn that is too long, ends the chat."""
    try:
        loop.run(session.handle(line))
    except KeyboardInterrupt:
        print()
    except BadInput as error:
        log(f"({error})")
