"""One short story in each scripting language, and random branching stories with their true flow."""

from dataclasses import dataclass, field

RENPY = """\
define w = Character(_("Wenna"), color="#c8ffc8")  # She runs the ferry.
define o = Character('Osric',
    image="osric")
define you = Character("[player_name]")
default fare = 2

init python:
    def greet():
        "Nobody says this."

screen purse():
    text "Nor this."

label pier:
    scene bg pier with fade
    play music "gulls.ogg"
    "Fog lies on the river."
    w tired "The fare is [fare] pence,{w} and {i}no{/i} less, [player_name]."
    menu:
        o "Shall we pay?"
        "Pay her." if coins > 1:
            w @ glad "Come aboard."
        "Haggle.":
            jump haggle
    o "At last."
    return

label haggle:
    w "Then
       swim."
"""

YARN = """\
title: pier
position: 10,10
---
<<declare $fare = 2>>
Fog lies on the river. // It always does.
Wenna: The fare is {$fare} pence, and [wave]no[/wave] less, {$player_name}. #line:a1
Osric: Shall we pay?
-> Pay her. <<if $coins > 1>> #line:a2
    Wenna: Come aboard.
-> Player: Haggle.
    <<jump haggle>>
Osric: At last.
===
title: haggle
---
Wenna: Then swim.
===
"""

INK = """\
VAR fare = 2
/* Nobody
   says this. */
-> pier

=== pier ===
Fog lies on the river. # mood: grey
Wenna: The fare is {fare} pence, <>
and <i>no</i> less, {player_name}.
Osric: {Shall we pay?|Well?}
* {coins > 1} [Pay her.]
    Wenna: Come aboard.
+ (rude) Haggle. -> haggle
- Osric: At last.
-> END

=== function half(x) ===
~ return x / 2

=== haggle ===
Wenna: Then swim. -> DONE
"""

GAMES = {"ferry.rpy": RENPY, "ferry.yarn": YARN, "ferry.ink": INK}


@dataclass
class Story:
    """Labels with nested statements. Every line and choice has a text of its own."""

    labels: list = field(default_factory=list)
    count: int = 0

    def text(self, kind):
        self.count += 1
        return f"{kind} {self.count}."


def random_story(rng):
    story = Story()
    label_count = rng.randint(1, 4)

    def block(depth):
        statements = [("say", rng.choice(["Wenna", "Osric"]), story.text("Line"))]
        if rng.random() < 0.3:
            statements = []
        while depth < 3 and rng.random() < 0.5:
            if rng.random() < 0.6:
                choices = [
                    (story.text("Choice"), block(depth + 1)) for _ in range(rng.randint(1, 3))
                ]
                statements.append(("menu", choices))
            else:
                statements.append(("if", [block(depth + 1) for _ in range(rng.randint(1, 2))]))
            statements.append(("say", "Wenna", story.text("Line")))
        if depth and rng.random() < 0.3:
            statements.append(("jump", rng.randrange(label_count)))
        return statements

    story.labels = [[("say", "Osric", story.text("Line")), *block(0)] for _ in range(label_count)]
    return story


def successions(story):
    """Return every pair of texts of which the second can come directly after the first."""
    pairs = set()

    def walk(statements, before):
        for kind, *rest in statements:
            if kind == "say":
                pairs.update((text, rest[1]) for text in before)
                before = {rest[1]}
            elif kind == "jump":
                pairs.update((text, story.labels[rest[0]][0][2]) for text in before)
                before = set()
            elif kind == "menu":
                ends = [walk([("say", None, text), *body], before) for text, body in rest[0]]
                before = set().union(*ends)
            else:
                skipped = before if len(rest[0]) == 1 else set()
                before = skipped.union(*(walk(body, before) for body in rest[0]))
        return before

    for statements in story.labels:
        walk(statements, set())
    return pairs


def as_renpy(story):
    def write(statements, pad):
        yield f"{pad}pass"
        for kind, *rest in statements:
            if kind == "say":
                yield f'{pad}"{rest[0]}" "{rest[1]}"'
            elif kind == "jump":
                yield f"{pad}jump part{rest[0]}"
            elif kind == "menu":
                yield f"{pad}menu:"
                for text, body in rest[0]:
                    yield f'{pad}  "{text}":'
                    yield from write(body, pad + "    ")
            else:
                for opening, body in zip(["if x:", "else:"], rest[0], strict=False):
                    yield pad + opening
                    yield from write(body, pad + "  ")

    return _with_labels(story, "label part{}:", lambda body: write(body, "  "), "  return")


def as_yarn(story):
    def write(statements, pad):
        for kind, *rest in statements:
            if kind == "say":
                yield f"{pad}{rest[0]}: {rest[1]}"
            elif kind == "jump":
                yield f"{pad}<<jump part{rest[0]}>>"
            elif kind == "menu":
                for text, body in rest[0]:
                    yield f"{pad}-> {text}"
                    yield from write(body, pad + "\t")
            else:
                for opening, body in zip(["<<if $x>>", "<<else>>"], rest[0], strict=False):
                    yield pad + opening
                    yield from write(body, pad)
                yield f"{pad}<<endif>>"

    return _with_labels(story, "title: part{}\n---", lambda body: write(body, ""), "===")


def as_ink(story):
    def write(statements, level):
        for kind, *rest in statements:
            if kind == "say":
                yield f"{rest[0]}: {rest[1]}"
            elif kind == "jump":
                yield f"-> part{rest[0]}"
            elif kind == "menu":
                for text, body in rest[0]:
                    yield f"{'* ' * level}[{text}]"
                    yield from write(body, level + 1)
                yield "- " * level
            else:
                for opening, body in zip(["{x:", "- else:"], rest[0], strict=False):
                    yield opening
                    yield from write(body, level)
                yield "}"

    return _with_labels(story, "== part{}", lambda body: write(body, 1), "-> END")


WRITERS = {"story.rpy": as_renpy, "story.yarn": as_yarn, "story.ink": as_ink}


def _with_labels(story, opening, write, closing):
    lines = []
    for number, statements in enumerate(story.labels):
        lines += [opening.format(number), *write(statements), closing]
    return "\n".join(lines) + "\n"
