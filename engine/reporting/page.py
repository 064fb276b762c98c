"""Writing the report's data into one page, with its styles and scripts."""

import base64
import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ..review.decisions import ids_with
from ..store.manifest import read_one_version
from ..store.output import Output
from ..store.own_files import REPORT_FILE, REPORT_TAG
from ..store.storage.storage_path import StoragePath
from .cast_list import truncate_cast_list
from .offline_rows import offline_rows
from .overview import gather_overview
from .queries import version_with
from .truncate import encode_json, json_size
from .withheld import Withheld

# With the styles and scripts, a full page is about 9.5 MB.
_MAX_DATA_BYTES = 9_400_000
_CAST_LIST_SHARE = 0.45
_MAX_REJECTED_IDS = 10_000

_ASSETS = Path(__file__).parent / "assets"
# They are joined into one script, in this order.
_SCRIPTS = (
    "components.js",
    "address.js",
    "phrase_search.js",
    "row_sources.js",
    "decisions.js",
    "row_card.js",
    "row_list.js",
    "variety_section.js",
    "data_view.js",
    "cast_view.js",
    "verdict_view.js",
    "score_terms.js",
    "scores_view.js",
    "main.js",
)


def write_report(job: Job, output: Output) -> StoragePath:
    """Write `report.html`, replacing only an earlier report, and return its path.

    A report of unfinished work lies beside that work, and leaves the finished one's in place.
    """
    version = output if output.unfinished else replace(output, preview=False)
    path = output.root / REPORT_FILE.writable_path(version)
    page = render_html(read_one_version(output, lambda _: _gather_data(job, output)))
    try:
        path.write_atomic(page)
    except OSError as error:
        raise BadInput(f"{path}: cannot write the report here ({error.strerror})") from None
    return path


def _gather_data(job: Job, version: Output) -> dict[str, Any]:
    """Gather the overview, then the cast list, and fill the rest of the page with rows."""
    withheld = Withheld(job)
    data, cast = gather_overview(job, version, withheld)
    data["rejected_ids"] = ids_with(withheld.decisions, "reject")[-_MAX_REJECTED_IDS:]
    remaining = _MAX_DATA_BYTES - json_size(data)
    listed = truncate_cast_list(cast, int(remaining * _CAST_LIST_SHARE))
    remaining -= json_size(listed)
    output = version_with(version, "samples")
    rows = offline_rows(output, [entry.id for entry in listed], remaining, withheld)
    return data | {"cast": listed} | rows


def render_html(data: dict[str, Any]) -> bytes:
    """Embed the data in a page whose security policy runs only our script and loads nothing.

    The `live` page of `review` may call its own server.
    """
    styles = (_ASSETS / "page.css").read_text(encoding="utf-8")
    # Read as text, since a browser hashes the script after it has changed any CRLF to LF.
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        f"script-src 'sha256-{script_hash}'"
    )
    if data.get("live"):
        policy += "; connect-src 'self'"
    before_data = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">{REPORT_TAG}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>rolecast</title><link rel="icon" href="data:,">
<style>{styles}</style></head>
<body><noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="report">"""
    after_data = f"</script>\n<script>{script}</script></body></html>\n"
    return before_data.encode() + encode_json(data) + after_data.encode()
