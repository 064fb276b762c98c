"""Reading game scripts in Ren'Py, Yarn and Ink. Nothing in them is run."""
