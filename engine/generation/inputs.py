"""Everything that a job names, read and checked before anything is spent."""

import math
from collections import defaultdict
from pathlib import Path

from ...schemas.job import Job
from ...schemas.recipes import RecipeOptions
from ...schemas.records import Character, Line
from ..cast.roster import build_roster
from ..hashing import draw
from ..judging.syllabus import Syllabus
from ..recipes.catalog import find_recipe
from ..recipes.instructions import deduplicated, read_instructions
from ..recipes.interface import Instruction
from ..recipes.materials import Materials
from ..recipes.shard import RecipeShard, Setting
from ..sources.reading import read_sources
from ..store.handouts import Handout
from ..store.output import Output
from ..store.pins import retire_pins
from ..store.tables import check_replaceable
from ..templates import Prompts


class Inputs:
    def __init__(self, job: Job, output: Output, redraft: bool = False) -> None:
        self.job, self.output = job, output
        for table in ("characters", "lines", "samples", "rejects"):
            check_replaceable(output, table)
        reading = read_sources(job.sources, job.folder, [output.root, *filter(None, [job.file])])
        self.roster = build_roster(reading, job.cast)
        self.recipes = job.recipes.chosen()
        for name, options in self.recipes.items():
            find_recipe(name, options, job.folder)
        self.unseen = self._unseen()
        self.own_instructions = self._own_instructions()
        if redraft:
            retire_pins(output)
        prompts = Prompts.load(output, job.prompts)
        self.setting = Setting(prompts, job.filters, job.folder, job.seed, job.splits.test)
        self.setting.screen()
        Syllabus(job, output, self.roster.chosen)  # The judge's files, checked before spending.
        self._materials = Materials(job.recipes, self.roster, output)
        self._lines: dict[str, list[Line]] = defaultdict(list)
        for line in self.roster.lines:
            self._lines[line.work].append(line)
        self._scripts: dict[tuple[str, ...], Handout[Line]] = {}

    def script(self, character: Character) -> Handout[Line]:
        works = self.roster.works(character)
        if works not in self._scripts:
            lines = [line for work in works for line in self._lines[work]]
            self._scripts[works] = Handout.of(self.output, Line, lines)
        return self._scripts[works]

    def target(self, character: Character, options: RecipeOptions) -> int:
        # Rounding first keeps 10 x 1.1 from becoming 12.
        return math.ceil(round(options.samples * self.roster.spec(character).weight, 6))

    def shard(
        self,
        character: Character,
        recipe: str,
        size: int,
        instructions: Handout[Instruction] | None,
    ) -> RecipeShard:
        options = self.recipes[recipe]
        return RecipeShard(
            character,
            recipe,
            options,
            options.teacher or self.job.teacher,
            size,
            character.character_id in self.unseen,
            self.setting,
            self.script(character),
            instructions,
            material=self._materials.of(character, recipe),
        )

    def _unseen(self) -> set[str]:
        unseen, roster = self.job.splits.unseen, self.roster
        if isinstance(unseen, list):
            named = (each for name in unseen for each in roster.find(name, "splits.unseen: "))
            return {each.character_id for each in named}
        return {
            each.character_id
            for each in roster.chosen
            if draw(self.job.seed, "unseen", roster.person(each)) < unseen
        }

    def _own_instructions(self) -> Handout[Instruction] | None:
        options = self.job.recipes.role_gpt
        if not options or not options.instructions:
            return None
        read = read_instructions(Path(options.instructions))
        return Handout.of(self.output, Instruction, deduplicated(read, self.job.filters.similarity))
