"""Everything that a job names, read and checked before anything is spent."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ...schemas.recipe_options import CustomRecipeOptions, RecipeOptions
from ...schemas.records import Character
from ..cast.attribution import AttributedSpeakers
from ..cast.profile_pins import PinnedProfiles
from ..cast.profiles import ProfileShard
from ..cast.roster import Roster
from ..datasets.importing import ImportResult, import_datasets
from ..execution.shard import ShardResult
from ..filters.blocklist import Blocklist
from ..hashing import digest
from ..lore.drafts import DraftShard, read_drafts
from ..lore.entries import FactQuestions
from ..lore.knowledge import Knowledge
from ..lore.published import PublishedLore
from ..models.journal_key import model_identity
from ..name_lookup import matches_character
from ..plugins import portable, source_digest
from ..progress import log
from ..recipes.catalog import BUILT_IN, find_recipe, traits_of, with_lore_recipes
from ..recipes.interface import Instruction
from ..splitting.unseen import unseen_characters
from ..store.output import Output
from ..store.ownership import check_replaceable, file_in_the_way
from ..store.pins import retire_pins_and_samples
from ..store.shared_file import SharedFile
from ..templates import Prompts
from .generation_settings import GenerationSettings
from .located_decisions import LocatedDecisions
from .read_cast import read_cast
from .recipe_mix import mix_path, with_pinned_mix
from .recipe_shard import RecipeShard
from .settings_digest import code_digest, settings_digest

GENERATED_TABLES = ("characters", "lines", "samples", "rejects")


class GenerationInputs:
    """A job's recipes, templates, cast and data sets, and the shards that are made from them.

    `check_cast` is called each time that the cast has been read, and may raise `BadInput`.
    Without `keeps_rows`, as for `plan`, the shards leave the kept rows as they are.
    """

    def __init__(
        self,
        job: Job,
        output: Output,
        *,
        redraft: bool,
        keeps_rows: bool,
        check_cast: Callable[[Sequence[Character]], None],
    ) -> None:
        self.output = output
        self.keeps_rows = keeps_rows
        self._check_cast = check_cast
        self._given_job = job
        self._settings_digests: dict[tuple[str, str], str] = {}
        for table in GENERATED_TABLES:
            check_replaceable(output, table)
        for name in ("kept", "runs", "calls"):
            if file := file_in_the_way(output, name):
                raise BadInput(f"{file}: rolecast needs this name for a folder. Move the file.")
        # A mistake in the recipes' code or files must come to light before anything is set aside.
        self._read_recipes(job)
        self.decisions = LocatedDecisions(job, output)
        if redraft:
            retire_pins_and_samples(output)
        # The default recipes of a new output depend on what its sources turn out to be.
        mix_awaits_cast = not job.lists_recipes and not mix_path(output).exists()
        if not mix_awaits_cast:
            self._apply_mix()
        prompts = Prompts.load(output, job.prompts, for_samples=True)
        custom_filters = [portable(function, job.folder) for function in job.filters.custom]
        self.config = GenerationSettings(
            prompts=prompts,
            filters=job.filters.model_copy(update={"custom": custom_filters}),
            folder=job.folder,
            seed=job.seed,
            test_share=job.splits.test,
            exclude=frozenset(job.exclude),
            digest=_screening_digest(job),
        )
        # Building the chain loads the user's filters, and so raises for a mistake in one.
        self.config.filter_chain()
        self.read_cast()
        if mix_awaits_cast:
            self._apply_mix(self.roster)
            self._add_lore_recipes()
            self._read_recipe_inputs()
        self._announce_lower_canon_share()
        for notice in self.cast.notices:
            log(notice)

    def read_cast(self, attributions: Sequence[ShardResult[AttributedSpeakers]] = ()) -> None:
        """Read the sources and data sets, with the teacher's answers on who speaks."""
        job = self.job
        prompts = self.config.prompts
        questions = [question.text for pool in self.pool_files.values() for question in pool]
        self.cast = read_cast(
            job,
            self.output,
            prompts,
            attributions,
            questions=questions,
            stores_split=self.keeps_rows,
        )
        self.roster = self.cast.roster
        self._drafts: dict[str, Mapping[str, FactQuestions]] = {}
        self.lore = PublishedLore(self.cast.world, self._drafts)
        """It gains a character's drafts when they get their profile."""
        self._add_lore_recipes()
        blocklist = Blocklist(job.filters.blocked_phrases)

        def is_barred(text: str) -> bool:
            # A teacher that knows the work by heart may quote a held-out line in a profile.
            return blocklist.matches(text) or any(self.cast.held_out.quoted_in([text]))

        self._profiles = PinnedProfiles(
            job,
            self.output,
            self.roster.chosen,
            {key: files.profile_script for key, files in self.cast.files.items()},
            is_barred,
            prompts,
            writes_pins=self.keeps_rows,
            limits={key: files.limits for key, files in self.cast.files.items()},
        )
        self.cast_by_id = {character.character_id: character for character in self.roster.chosen}
        """The characters as the user gave them, without drafted profiles."""
        self.imported = self.import_datasets(self.roster.chosen)
        self.unseen = self._unseen_ids()
        self._check_cast([*self.roster.chosen, *self.imported.characters])
        self._read_recipe_inputs()

    def import_datasets(self, cast: Sequence[Character]) -> ImportResult:
        """Import the job's data sets, whose rows may be those of these characters."""
        return import_datasets(self.job, self.output, self.config.prompts, cast, self.knowledge)

    def with_profile(self, character: Character) -> Character | None:
        """Return the character with their profile, or None if it has still to be drafted."""
        profiled = self._pinned_profile(character)
        knowledge = self.knowledge(character)
        drafts = read_drafts(self.output, knowledge)
        if drafts:
            self._drafts[character.character_id] = drafts
        if profiled is None or (self.job.teacher and len(drafts) < len(knowledge.own_facts)):
            return None
        return knowledge.redact(profiled)

    def knowledge(self, character: Character) -> Knowledge:
        """Return what a character, cast or imported, knows, with any drafts that have been read."""
        is_cast = character.character_id in self.cast_by_id
        works = self.roster.works(character) if is_cast else [character.work]
        return self.lore.knowledge_of(character, works)

    def target(self, character: Character, recipe: str) -> int:
        """Return the number of samples that a recipe is to keep for a character."""
        target = self.recipes[recipe].target(self.roster.spec(character).weight)
        most_samples = self.traits[recipe].most_samples
        most = most_samples(self.knowledge(character)) if most_samples else None
        return target if most is None else min(target, most)

    def profile_shard(self, character: Character) -> ProfileShard | DraftShard:
        """Return the shard that drafts a character's profile, and the questions on their facts."""
        files = self.cast.files[character.character_id]
        teacher = self.job.required_teacher
        max_parts = self.job.cast.profile_parts
        prompts = self.config.prompts
        script = files.profile_script
        cast = self._profiles.names_in(script)
        profile = ProfileShard(character, script, teacher, prompts, max_parts, files.limits, cast)
        knowledge = self.knowledge(character)
        facts = [fact for fact in knowledge.own_facts if fact.id not in knowledge.drafts]
        if not facts:
            return profile
        due = None if self._pinned_profile(character) else profile
        return DraftShard(character, facts, knowledge.secrets, files.script, teacher, prompts, due)

    def settings_digest(self, recipe: str, language: str) -> str:
        """Return the digest of what the user chose for a recipe, whoever the character is."""
        key = recipe, language
        if key not in self._settings_digests:
            options = self.job.recipes.chosen()[recipe]
            self._settings_digests[key] = settings_digest(
                self.job, options, self.traits[recipe], self.config.prompts, language
            )
        return self._settings_digests[key]

    def recipe_shard(
        self, character: Character, recipe: str, size: int, pool: SharedFile[Instruction] | None
    ) -> RecipeShard:
        """Return the shard that makes `size` samples of a character, who has their profile."""
        # Only what the user said of them counts, and not what the teacher has drafted.
        given = self.cast_by_id[character.character_id]
        settings = digest(
            self.settings_digest(recipe, character.language),
            self.roster.given_description(given),
            given.catchphrases,
            given.machine,
            # Without a style, the digest must stay the one that samples are stored under.
            *([given.style] if given.style else []),
        )
        options = self.recipes[recipe]
        return RecipeShard(
            character=character,
            recipe=recipe,
            options=options,
            model=self.job.teacher_of(options),
            target=size,
            unseen=character.character_id in self.unseen,
            config=self.config,
            files=self.cast.files[character.character_id],
            drafts=self._drafts.get(character.character_id, {}),
            pool=pool,
            recipe_inputs=self._recipe_inputs.get(recipe, {}).get(character.character_id),
            settings=settings,
            writes_to="kept" if self.keeps_rows else "scratch",
            decisions=self.decisions.of_shard((character.character_id, recipe)),
        )

    def pool_step(self, recipe: str) -> str:
        """Return the name of a recipe's pool. A built-in one under another name has its own."""
        pool = self.traits[recipe].pool
        assert pool
        use = self.recipes[recipe].use
        is_renamed = use in BUILT_IN and use != recipe
        return pool.step if pool.step and not is_renamed else f"{recipe}.pool"

    def _pinned_profile(self, character: Character) -> Character | None:
        has_card = self.roster.card(character) is not None
        return self._profiles.apply(character, self.roster.spec(character), has_card=has_card)

    def _add_lore_recipes(self) -> None:
        """A card's lorebook alone adds none, so that a job of cards buys no more than it did."""
        has_lore = bool(self.job.facts) or self.cast.has_lore_files
        job = with_lore_recipes(self.job, wants_lore=has_lore and not self._given_job.lists_recipes)
        if job is not self.job:
            self._read_recipes(job)

    def _announce_lower_canon_share(self) -> None:
        splits = self.job.splits
        share = self.cast.split.canon_share
        if self.job.generates and "canon" in splits.model_fields_set and share < splits.canon:
            log(
                f"`splits.canon` stays at {share:g} for the text that this output has used. "
                "`generate --redraft` splits it again, and buys new samples."
            )

    def _check_pool_steps(self) -> None:
        """A step names a folder of the journal, which only one shard may use at a time."""
        steps = Counter(self.pool_step(name) for name, traits in self.traits.items() if traits.pool)
        for step, count in steps.items():
            if count > 1:
                raise BadInput(f"two recipes' pools have the step {step!r}. Give each its own.")

    def _apply_mix(self, roster: Roster | None = None) -> None:
        job = with_pinned_mix(self._given_job, self.output, roster)
        if job.recipes != self.job.recipes:
            self._read_recipes(job)

    def _read_recipe_inputs(self) -> None:
        self._recipe_inputs = {
            name: traits.read_inputs(self.recipes[name], self.roster, self.output)
            for name, traits in self.traits.items()
            if traits.read_inputs
        }

    def _read_recipes(self, job: Job) -> None:
        self.job = job
        chosen = job.recipes.chosen() if job.generates else {}
        self.recipes = {name: _for_workers(options, job) for name, options in chosen.items()}
        self.traits = {
            name: traits_of(find_recipe(name, options, job.folder))
            for name, options in self.recipes.items()
        }
        self._check_pool_steps()
        self.pool_files = dict(self._read_pool_files())
        """By recipe: the user's own questions, which stand in for its pool."""

    def _read_pool_files(self) -> Iterator[tuple[str, list[Instruction]]]:
        for name, traits in self.traits.items():
            if traits.pool and traits.pool.read_file:
                questions = traits.pool.read_file(self.recipes[name])
                if questions is not None:
                    yield name, questions

    def _unseen_ids(self) -> set[str]:
        """Return the ids of the characters that `splits.unseen` holds out of training."""
        unseen = self.job.splits.unseen
        for name in unseen if isinstance(unseen, list) else ():
            is_imported = any(matches_character(other, name) for other in self.imported.characters)
            self.roster.find(name, "splits.unseen: ", required=not is_imported)
        return {character.character_id for character in unseen_characters(self.job, self.roster)}


def _for_workers(options: RecipeOptions, job: Job) -> RecipeOptions:
    if not isinstance(options, CustomRecipeOptions):
        return options
    return options.model_copy(update={"use": portable(options.use, job.folder)})


def _screening_digest(job: Job) -> str:
    filters = job.filters
    return digest(
        code_digest(),
        filters.model_dump(mode="json", exclude={"custom": True, "review": {"model"}}),
        [source_digest(reference, job.folder) for reference in filters.custom],
        [model_identity(model) for model in filters.models],
        job.splits.test,
    )
