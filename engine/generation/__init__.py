"""Making a job's data set.

`run.py` is one run of `generate`. It drives `pipeline.py`, which cuts the job into shards. In
`recipe_shard.py`, `scheduler.py` takes candidates from a recipe, `attempts.py` buys their answers,
and `sample_builder.py` turns them into rows, which `publish.py` gathers into the tables.
"""
