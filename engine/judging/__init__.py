"""Judging candidates: from their replies to rows of `scores`, and from those to a summary.

`pipeline.py` runs the steps in order. Each way of measuring writes rows: `answering.py` (ROUGE-L),
`pairwise.py` (the LLM judge), `likeness/`, `playtest/` and `evaluations/`. `summarise.py` reduces
them to figures, `verdict/` puts those into plain words, and `display/` lays them out. `human/` has
people's ratings.
"""
