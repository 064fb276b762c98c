"""The page that shows an output: offline as `report.html`, and live for `rolecast review`.

The dataclasses here are written into the page as JSON, and the scripts in `assets/` read their
fields by name.
"""
