"""The server behind `rolecast review`: the report's page, its searches, and its decisions.

No handler waits between reading and writing the decisions, so requests cannot interleave there.
"""

from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError

from ...schemas.errors import BadInput
from ...schemas.job import Job
from ..review.decisions import Decision, DecisionFile, InvalidDecision
from ..store.manifest import Manifest, read_manifest, read_one_version
from ..store.output import Output
from .overview import gather_overview
from .page import render_html
from .queries import version_with
from .row_search import Query, RowSearch
from .withheld import Withheld

# One request may decide on every sample of a large output.
_MAX_REQUEST_BYTES = 256 << 20
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    # In a frame, another site could trick the user into pressing its keys.
    "X-Frame-Options": "DENY",
}
_QUERY = TypeAdapter(Query)


class ReviewServer:
    """Serves one output. Loading the page again shows what a run has published since."""

    def __init__(self, job: Job, output: Output) -> None:
        self._job = job
        self._output = output
        self._file = DecisionFile(job)
        self._file.read()
        self._manifest, self._page, self._rows = read_one_version(output, self._load)

    def app(self) -> web.Application:
        """Return the application, to which `listening` adds the checks of `Host` and `Origin`."""
        app = web.Application(middlewares=[_report_errors], client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_get("/", self._get_page)
        app.router.add_post("/search", self._search)
        app.router.add_post("/ids", self._list_ids)
        app.router.add_post("/profile", self._get_profile)
        app.router.add_post("/decide", self._decide)
        return app

    def _load(self, manifest: Manifest) -> tuple[Manifest, bytes, RowSearch]:
        overview, cast = gather_overview(self._job, self._output, Withheld(None))
        data = overview | {"live": True, "cast": [entry.without_profile() for entry in cast]}
        return manifest, render_html(data), RowSearch(version_with(self._output, "samples"))

    async def _get_page(self, request: web.Request) -> web.Response:
        if read_manifest(self._output) != self._manifest:
            self._manifest, self._page, self._rows = read_one_version(self._output, self._load)
        return web.Response(body=self._page, content_type="text/html", headers=_HEADERS)

    async def _search(self, request: web.Request) -> web.Response:
        query = _QUERY.validate_json(await request.read())
        decisions = self._file.read()
        found = self._rows.search(query, decisions)
        return _json(found | {"decided": dict(decisions.counts), "faults": decisions.warnings()})

    async def _list_ids(self, request: web.Request) -> web.Response:
        query = _QUERY.validate_json(await request.read())
        return _json(self._rows.ids(query, self._file.read()))

    async def _get_profile(self, request: web.Request) -> web.Response:
        return _json(self._rows.profile(_QUERY.validate_json(await request.read()).character))

    async def _decide(self, request: web.Request) -> web.Response:
        """Save a list of decisions. Answer with them, and with those that would undo them."""
        records = orjson.loads(await request.read())
        if not isinstance(records, list):
            raise InvalidDecision("send a list of decisions")
        before = self._file.read().by_id
        decisions = list(map(Decision.parse, records))
        undo = [before.get(each.id) or Decision(each.id, "clear") for each in decisions]
        if "undo" not in request.query:
            # An edit approves too, and the tab that asks may not know of it yet.
            decisions = [
                earlier if (earlier.action, each.action) == ("edit", "approve") else each
                for earlier, each in zip(undo, decisions, strict=True)
            ]
        self._file.append(each for each, old in zip(decisions, undo, strict=True) if each != old)
        decided = dict(self._file.read().counts)
        return _json({"saved": decisions, "undo": undo, "decided": decided})


@web.middleware
async def _report_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (BadInput, InvalidDecision, ValidationError, orjson.JSONDecodeError) as error:
        raise web.HTTPBadRequest(text=str(error), headers=_HEADERS) from None


def _json(value: Any) -> web.Response:
    return web.Response(body=orjson.dumps(value), content_type="application/json", headers=_HEADERS)
