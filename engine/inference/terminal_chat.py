"""One conversation at the terminal: its history, its commands, and how replies are printed."""

import re
from collections.abc import Sequence

from ...schemas.errors import BadInput
from ...schemas.records import Message
from ..progress import log
from ..text.words import replace_surrogates
from .chat import ChatRequest, ChatService
from .student_cast import BASE_SUFFIX, CastMember, ChatPersona, StudentCast

_HELP = """\
/retry           Draw the last reply again
/undo            Take back your last turn, and its reply
/new             Start again
/character NAME  Start again with someone else
/compare         Show the base model's replies too, or stop showing them
Ctrl-C cuts a reply short, and Ctrl-D leaves."""
_HINT = "/help lists the commands, and Ctrl-D leaves."
# A terminal would obey these, and a card's greeting or a model may hold any.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class TerminalChat:
    """A chat with one character at a time. Unless `at_terminal`, stdout gets only the replies."""

    def __init__(
        self, cast: StudentCast, service: ChatService, member: CastMember, *, at_terminal: bool
    ) -> None:
        self._cast = cast
        self._service = service
        self._member = member
        self._at_terminal = at_terminal
        self._compares = False
        self._history: list[Message] = []

    async def start(self) -> None:
        """Load the model, and let the character open the chat."""
        log(f"Loading {self._cast.candidate} as {self._member.name}")
        await self._service.load(self._cast.persona(self._member))
        if self._at_terminal:
            log(_HINT)
        self._open_with_greeting()

    async def handle(self, line: str) -> None:
        """Obey a command, or else answer the line. Raises `BadInput` for a mistake in either."""
        match line.split(maxsplit=1):
            case ["/help"]:
                log(_HELP)
            case ["/new"]:
                self._start_again()
            case ["/undo"]:
                *self._history, question = self._up_to_last_question("undo")
                self._confirm(f"Took back: {question['content']}")
            case ["/retry"]:
                await self._answer(self._up_to_last_question("retry"))
            case ["/character", name]:
                await self._switch_to(self._cast.everyone.find(name))
            case ["/character"]:
                played = self._cast.played
                log(", ".join(played.unique_name(member) for member in played.members))
            case ["/compare"]:
                await self._toggle_comparison()
            case [word] if self._at_terminal and word.startswith("/"):
                raise BadInput(f"there is no command {word}; {_HINT.rstrip('.')}")
            case _:
                question = Message(role="user", content=replace_surrogates(line))
                await self._answer([*self._history, question])

    def _confirm(self, text: str) -> None:
        if self._at_terminal:
            log(_printable(text))

    def _start_again(self) -> None:
        self._confirm(f"A new chat with {self._member.name}.")
        self._open_with_greeting()

    def _open_with_greeting(self) -> None:
        self._history = []
        if greeting := self._cast.greeting(self._member):
            self._history.append(Message(role="assistant", content=greeting))
            show = print if self._at_terminal else log
            show(_printable(f"{self._member.name}: {greeting}"))

    def _up_to_last_question(self, command: str) -> list[Message]:
        if len(self._history) < 2:
            raise BadInput(f"there is no reply to {command} yet")
        return self._history[:-1]

    async def _switch_to(self, member: CastMember) -> None:
        await self._service.load(self._cast.persona(member))
        self._member = member
        self._start_again()

    async def _toggle_comparison(self) -> None:
        if self._cast.is_base:
            raise BadInput("this is the base model; choose a student to compare with it")
        self._compares = not self._compares
        log(f"The base model's replies are {'shown' if self._compares else 'no longer shown'}.")
        if self._compares and len(self._history) >= 2:
            await self._show_base_reply(self._history[:-1])

    async def _answer(self, chat: list[Message]) -> None:
        """Add a reply to the history. One that is cut short is kept as far as it came."""
        reply = Message(role="assistant", content="")
        earlier_history = self._history
        self._history = [*chat, reply]
        label = f"{self._member.name}: " if self._at_terminal else ""
        try:
            await self._print_reply(self._cast.persona(self._member), chat, label, reply)
        except BadInput:
            self._history = earlier_history
            raise
        if self._compares:
            await self._show_base_reply(chat)

    async def _show_base_reply(self, chat: Sequence[Message]) -> None:
        """The base answers the student's chat, and its replies stay out of that."""
        persona = self._cast.persona(self._member, base=True)
        label = f"{self._member.name}{BASE_SUFFIX}: "
        await self._print_reply(persona, chat, label, Message(role="assistant", content=""))

    async def _print_reply(
        self, persona: ChatPersona, chat: Sequence[Message], label: str, turn: Message
    ) -> None:
        """Print a reply as it comes, and write it into `turn`."""

        async def show(chunk: str) -> None:
            turn["content"] += chunk
            print(_printable(chunk), end="", flush=True)

        print(_printable(label), end="", flush=True)
        reply = await self._service.reply(persona, ChatRequest(chat), show)
        if reply.error:
            raise BadInput(reply.text)
        print(flush=True)


def _printable(text: str) -> str:
    return _CONTROL_CHARACTER.sub("", text)
