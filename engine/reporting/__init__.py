"""`report.html`: an output, as one page for a person to read."""
