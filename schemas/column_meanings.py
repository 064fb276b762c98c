"""What each table's columns mean.

This is kept out of the Arrow schemas, so that rewording it changes no stored file.
"""

_SAMPLE_MEANINGS = {
    "id": "A hash of the character, the recipe and the turns. An edit leaves it as it is.",
    "character_id": "The character's id in `characters`.",
    "character": "The character's name.",
    "work": "The title of the character's work.",
    "language": "The language that the character speaks in this sample.",
    "recipe": "The recipe that made it.",
    "split": "`train`, `test` or `unseen`.",
    "group": "The instruction, passage or other material that decides its split.",
    "slot": "The recipe's name for the candidate that became this row.",
    "attempt": "Which try at the answer gave this row.",
    "messages": "The student's system prompt, and then the turns.",
    "references": "For a held-out row, distinct answers in character, with its own first.",
    "plain_answer": "The instruction's answer out of character, if it has one.",
    "evidence": "The ids in `lines` of what the teacher was shown.",
    "teacher": (
        "The model that wrote it, which may be a fallback, or several with commas between. It is "
        "empty if none took part, as in `script`."
    ),
    "meta": (
        "A JSON object that depends on the recipe. `plot_questions` has `kind`, `source` and the "
        "plot; `experiences` has the scene's `place`, `partner` and `background`; `personality` "
        "has `scale`, `dimensions` and the ids of its `items`. In an imported row, `imported` "
        "names its file, and `masked_turns` lists the replies in `messages` that carry no loss. "
        "`lore_ids` stands for the lore and facts that the row rests on. `reviewed` holds your "
        "`action`, and any `unedited` turns, the reason that it was `restored_from`, and "
        "`source_gone`."
    ),
    "call_ids": "The paid replies that made it, as `call_id`s of `calls`.",
    "run": "The id of the run that made it.",
    "source_id": "Your id for the character, from a table of characters or a card.",
    "tags": "The character's tags, from there too.",
}

COLUMN_MEANINGS = {
    "characters": {
        "character_id": (
            "An id made from `source_id`, or else from the work and the name. In any language but "
            "the source's it ends in the language's code, as in `-zh`, so that adding or removing "
            "a language leaves the others' replies in use."
        ),
        "name": "The character's name.",
        "work": "The title of the character's work.",
        "language": "The language that the character speaks. One with several has a row for each.",
        "aliases": "The other speakers who are this character.",
        "speeches": "The number of the character's speeches in the sources.",
        "description": "Who the character is, from the job file, a card or the teacher.",
        "catchphrases": "Phrases that the character is known for.",
        "machine": "Whether the character is a machine, who may say that they are an AI.",
        "style": "The length and form of the character's replies, if the job file gives them.",
        "habits": "How the character talks, counted from their lines. `style` takes its place.",
        "facts": (
            "What the teacher found in the source, and drafted the description from. Each has a "
            "`kind` (`identity`, `goal`, `relationship` or `event`), a `text`, and the `line_ids` "
            "in `lines` that it rests on."
        ),
        "source_id": _SAMPLE_MEANINGS["source_id"],
        "tags": _SAMPLE_MEANINGS["tags"],
        "meta": "A JSON object of their row's other columns. Numbers and dates are text in it.",
        "as_of": "The chapter at which the character is fixed. Their id then ends as in `-ch2`.",
    },
    "lines": {
        "line_id": (
            "A hash of the work, the speaker as written and the text, and for a line under 40 "
            "characters also of the line before it. Editing one scene or moving a file leaves "
            "other ids as they are."
        ),
        "work": "The title of the work.",
        "scene": "The label of the scene or chapter.",
        "position": "The line's place in its work, from 0.",
        "speaker": "Who speaks. It is null for stage directions and narration.",
        "text": "The speech, direction or narration.",
        "file": "The source file.",
        "file_line": (
            "The line in that file. It counts rows in Parquet and in a JSON array, paragraphs in "
            "Final Draft, passages in a card, and lines of the extracted text in EPUB and PDF."
        ),
        "stretch": "The id of the run of consecutive lines that it shares its `split` with.",
        "split": "`train`, `test` (for test questions) or `canon` (held out for likeness).",
        "held_out": "Whether it is a real line kept for likeness, which only judging sees.",
        "chapter": "The source's `chapter`, or else that of the headings. Null if there is none.",
    },
    "samples": _SAMPLE_MEANINGS,
    "rejects": {
        **_SAMPLE_MEANINGS,
        "reason": (
            "The short, fixed name of what rejected it. Besides those of the filters, the recipes "
            "and the teacher's errors, there are these. `truncated`: the reply reached the output "
            "cap or the end of the context. `reasoning`: it holds the teacher's reasoning. "
            "`malformed`: a structured reply held no JSON of the shape asked for. `excluded`: its "
            "id is listed under `exclude`, or you rejected it in a review."
        ),
        "detail": (
            "The evidence, such as the words that a rule matched, the earlier question that it "
            "duplicates, or a reviewer's sentence of analysis."
        ),
    },
    "scores": {
        "sample_id": (
            "The id of the sample whose question was answered. For `own_line` it is the line's "
            "id. An interview's ratings share one id with its turns. For likeness it is the cue's."
        ),
        "character_id": "The character's id in `characters`.",
        "recipe": "The sample's recipe. It is null for a row that rests on no sample.",
        "split": "`test` or `unseen`.",
        "group": "The group that the row is resampled with, for intervals.",
        "candidate": "The name of the candidate that is scored.",
        "reply": "The candidate's answer.",
        "metric": (
            "What the row measures. Held-out samples give `rouge_l`, `win` and `rank`, and the "
            "judge's check gives `own_line`. Interviews give `interview` and `conversation`. "
            "Personality gives `trait` and `trait_conversation` for single ratings, and "
            "`fidelity`, `full_fidelity` and `consistency`. A `turn` row holds one exchange that "
            "those evaluations rate. Motivation gives `motivation`. Likeness gives `line_loss`, "
            "`tell_apart`, `voice_match`, `on_topic` and `copied`, and a `likeness_reply` row "
            "holds the reply that they measure. A `rater_check` row is one check of the rater of "
            "the evaluation in `dimension`."
        ),
        "dimension": (
            "For `rouge_l`, it is `cus`, `raw`, `spe` or `other`. For `win`, `rank` and "
            "`own_line` it is the criteria, and for interviews one of the five dimensions. For "
            "personality it is `scale.dimension`, or the scale for `full_fidelity`. For `turn` it "
            "is the metric that rates the turn, and for `motivation` it is `accuracy`."
        ),
        "judge": "The model that gave the verdict or rating.",
        "opponent": "For `win`, the candidate that this one was compared with.",
        "order": (
            "For `win`, 0 means that the candidate was shown first. For `rank`, 1 is the reversed "
            "list, which is used only for `agreement`. For a `turn` or a trait's rating, it is "
            "the round."
        ),
        "value": (
            "The score, rank or rating. A `win` is 1 if the candidate beat its opponent, and 0.5 "
            "for identical replies. `own_line` is 1 if the judge chose the character's line. "
            "`fidelity`, `full_fidelity` and `motivation` are 1 or 0. It is null for a `turn`, "
            "and for a failed measurement."
        ),
        "error": (
            "Why the measurement failed. For interviews, personality and motivation it begins "
            "with where: `reply_`, `interviewer_` or `rating_`."
        ),
        "words": "For `rouge_l` and `likeness_reply`, the words in the reply, without thoughts.",
        "truncated": "For `rouge_l`, `likeness_reply` and `faults`, whether it hit the token cap.",
        "explanation": (
            "The judge's reason, or what went wrong. For a `turn` it is the question, and for "
            "`motivation` the question as shown and the right letter. For `likeness_reply` and "
            "`faults` it is the last user turn, for `voice_match` the speaker who was picked, and "
            "for `copied` the line that was recited."
        ),
        "prompt_tokens": (
            "For `rouge_l`, the prompt's tokens, as the model or its provider counted them."
        ),
        "run": (
            "The id of the run of `judge` that first published this row. A later one that gets "
            "the same row from the journal leaves it as it is."
        ),
    },
    "playtests": {
        "character_id": "The character's id in `characters`.",
        "candidate": "The name of the candidate that played the character.",
        "split": "`test` or `unseen`.",
        "player": "The name of a built-in player, or of one of yours.",
        "turn": "The turn of the chat, from 1.",
        "message": "What the player said.",
        "reply": "The candidate's reply. It is empty if the candidate said nothing.",
        "truncated": "Whether the reply hit the token cap.",
        "faults": (
            "At most one for each of `breaks`, `speaks_for_user`, `repeats`, `fails_checks`, "
            "`leaks` and `withholds`: "
            "that `metric`, the `reason`, and the `words` of the reply that show it, or for "
            "`must_say` those that it lacks. In `scores` each is 1 or 0 a turn, as is `faults` for "
            "any of them, with the player as `dimension` and the turn as `order`."
        ),
        "error": "Why a request failed, after `reply_` or `player_`. Then there is no `reply`.",
    },
    "calls": {
        "call_id": "The id of this paid reply, which `call_ids` in `samples` and `rejects` name.",
        "run": "The id of the run that bought it, or collected its batch. Null from format 1.",
        "time": "When the reply was stored. Null from format 1.",
        "character_id": (
            "The character's id in `characters`, or a name for work that characters share, such "
            "as `pool-en`."
        ),
        "recipe": "The recipe, or another step, such as `profile` or a part of judging.",
        "teacher": "The model that replied: a teacher, reviewer, candidate or judge.",
        "endpoint": "The API's URL, or else `local` or `served`.",
        "messages": "The prompt, before any rewording for the endpoint. Null from format 1.",
        "sampling": "The request's sampling settings, as a JSON object. Null from format 1.",
        "reply": "The reply before it was cleaned, or why the request failed for good.",
        "input_tokens": "The prompt's tokens.",
        "output_tokens": "The reply's tokens.",
        "usd": "What it cost. It is 0 for a model without a `price`.",
    },
}
