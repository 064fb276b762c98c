"""The job file's `recipes`."""

from typing import Annotated, Any, get_args

from pydantic import (
    ConfigDict,
    Field,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_serializer,
    field_validator,
    model_validator,
)

from .recipe_options import (
    ChatsOptions,
    ContextInstructOptions,
    CustomRecipeOptions,
    ExperiencesOptions,
    LoreOptions,
    PersonalityOptions,
    PlotQuestionsOptions,
    ProtectiveOptions,
    RecipeOptions,
    RoleGptOptions,
    ScenesOptions,
    ScriptOptions,
    SecretsOptions,
)
from .section import Section, unknown_key_error

# These steps are named beside the recipes in the journal, the plan and the counts of failures.
_RESERVED_NAMES = ("attribution", "profile", "instructions")


def _validate_by_use(
    value: Any, by_name: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> Any:
    """Validate a recipe's keys as those of the recipe that `use` names, if it has that key."""
    if isinstance(value, RecipeOptions) and value.use:
        return value
    use = value.get("use") if isinstance(value, dict) else None
    if callable(use):
        return CustomRecipeOptions.model_validate(value, context=info.context)
    if not isinstance(use, str):
        return by_name(value)
    built_in = Recipes.model_fields.get(use)
    if built_in is None and ":" not in use:
        raise ValueError(
            f"`use` is a built-in recipe ({', '.join(Recipes.model_fields)}), "
            f"or file.py:function, or package.module:function; not '{use}'"
        )
    options = get_args(built_in.annotation)[0] if built_in else CustomRecipeOptions
    return options.model_validate(value, context=info.context)


_NamedByUse = Annotated[SerializeAsAny[CustomRecipeOptions], WrapValidator(_validate_by_use)]


class Recipes(Section):
    """The recipes to run. Any name other than a built-in one needs `use`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _NamedByUse] = Field(init=False)  # pyright: ignore[reportIncompatibleVariableOverride]

    scenes: ScenesOptions | None = None
    """The source's own conversations, which need no teacher."""
    chats: ChatsOptions | None = None
    """Chats with simulated players."""
    role_gpt: RoleGptOptions | None = None
    """General instructions, answered in the character's voice."""
    context_instruct: ContextInstructOptions | None = None
    """Questions on what the character knows."""
    plot_questions: PlotQuestionsOptions | None = None
    """What, Where and Why questions on the events of the story."""
    experiences: ExperiencesOptions | None = None
    """Whole scenes, with the character's thoughts."""
    protective: ProtectiveOptions | None = None
    """Conversations about things that the character cannot know."""
    personality: PersonalityOptions | None = None
    """Questions from personality scales."""
    lore: LoreOptions | None = None
    """Questions on lore and facts. It is added to the default recipes if the job has any, and to
    yours if it has a secret.
    """
    secrets: SecretsOptions | None = None
    """Deflecting those who fish for a secret. It is added if the job has one; `samples: 0` leaves
    it out.
    """
    script: ScriptOptions | None = None
    """The source's own exchanges, which cost no requests."""

    def chosen(self) -> dict[str, RecipeOptions]:
        """Return the recipes that are listed with at least one sample, by name."""
        return {name: options for name, options in self if options and options.samples}

    @field_validator("*", mode="wrap")
    @classmethod
    def _let_use_win(
        cls, value: Any, by_name: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        return _validate_by_use(value, by_name, info)

    @field_serializer("*")
    def _with_its_own_keys(self, options: Any) -> Any:
        """With `use`, a field holds another recipe's options than its type says."""
        return options

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {name: {"use": value} if callable(value) else value for name, value in data.items()}
        for name, options in data.items():
            is_custom = isinstance(options, dict) and "use" in options
            if name not in cls.model_fields and not is_custom:
                raise unknown_key_error(str(name), list(cls.model_fields))
            if not (str(name).isidentifier() and name.isascii() and not name.startswith("_")):
                raise ValueError(f"name the recipe '{name}' with letters, digits and underscores")
            if name.lower() in _RESERVED_NAMES:
                raise ValueError(f"'{name}' is one of rolecast's own steps; rename the recipe")
        # A recipe that is listed with no value takes its defaults.
        return {name: {} if options is None else options for name, options in data.items()}
