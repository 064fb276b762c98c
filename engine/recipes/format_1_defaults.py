"""The default recipes and targets that an output of format 1 was made with."""

FORMAT_1_DEFAULT_RECIPES = ["role_gpt", "context_instruct"]

FORMAT_1_SAMPLES = {
    "role_gpt": 40,
    "context_instruct": 20,
    "plot_questions": 20,
    "experiences": 20,
    "protective": 20,
    "personality": 20,
    "script": 20,
}
