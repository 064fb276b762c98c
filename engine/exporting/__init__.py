"""The tables and students, in other programs' formats."""
