"""An OpenAI-compatible endpoint with one model for each character."""

import asyncio
import json
import time
import traceback
from collections.abc import Collection
from typing import Any

import orjson
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from ...schemas.errors import BadInput, StoppedEarly
from ..progress import log
from ..text.words import replace_surrogates
from .chat import ChatService
from .completion_request import CompletionRequest
from .completion_response import ApiError, StreamedCompletion, WholeCompletion
from .student_cast import BASE_SUFFIX, CastMember, StudentCast

MAX_BODY_BYTES = 2**20
MAX_OPEN_CHATS = 64
"""The requests that may be running or waiting."""

_STATUS_AND_CODE = {
    "too_long": (400, "context_length_exceeded"),
    "out_of_memory": (503, "out_of_memory"),
}


class Endpoint:
    """The routes under `/v1`. Pages of `origins` may read its answers."""

    def __init__(self, cast: StudentCast, service: ChatService, origins: Collection[str]) -> None:
        self._cast = cast
        self._service = service
        self._origins = origins
        self._started_at = int(time.time())
        self._open_chats = 0

    def app(self) -> web.Application:
        """Build the application. It must run with handlers cancelled when their clients hang up."""
        app = web.Application(middlewares=[_reword_errors], client_max_size=MAX_BODY_BYTES)
        app.router.add_get("/v1/models", self._list_models)
        app.router.add_get("/v1/models/{model:.+}", self._get_model)
        app.router.add_post("/v1/chat/completions", self._complete)
        for resource in app.router.resources():
            if isinstance(resource, web.Resource):
                resource.add_route(hdrs.METH_OPTIONS, _answer_preflight)
        app.on_response_prepare.append(self._allow_origin)
        return app

    async def _list_models(self, _request: web.Request) -> web.Response:
        played = self._cast.played
        models = [self._model_object(played.unique_name(member)) for member in played.members]
        return web.json_response({"object": "list", "data": models})

    async def _get_model(self, request: web.Request) -> web.Response:
        member, is_base = self._find(request.match_info["model"])
        return web.json_response(self._model_object(self._model_name(member, is_base)))

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = _parse(await request.read())
        member, is_base = self._find(body.model)
        if self._open_chats >= MAX_OPEN_CHATS:
            message = f"{MAX_OPEN_CHATS} requests are running or waiting; try again shortly"
            raise ApiError(429, message, "queue_full")
        model = self._model_name(member, is_base)
        if body.stream:
            completion = StreamedCompletion(model, request, with_usage=body.wants_usage_chunk)
        else:
            completion = WholeCompletion(model)

        self._open_chats += 1
        try:
            persona = await asyncio.to_thread(self._cast.persona, member, base=is_base)
            reply = await self._service.reply(persona, body.chat(member.name), completion.add)
        except ConnectionError:
            raise
        except Exception as error:
            # The cause may name the user's files, which are not for a client.
            is_explained = isinstance(error, BadInput | StoppedEarly)
            log(f"Error: {error}" if is_explained else traceback.format_exc())
            return await completion.fail(ApiError(500, "the model failed; see the server's log"))
        finally:
            self._open_chats -= 1
        if reply.error:
            status, code = _STATUS_AND_CODE.get(reply.error, (400, None))
            return await completion.fail(ApiError(status, reply.text, code))
        return await completion.finish(reply)

    def _find(self, model: str | None) -> tuple[CastMember, bool]:
        """Return the character that a model's name stands for, and whether it asks for the base."""
        played = self._cast.played
        if not model:
            return played.members[0], False
        name = model if played.matches(model) else model.removesuffix(BASE_SUFFIX)
        try:
            return played.find(name, "model"), name != model
        except BadInput as error:
            raise ApiError(404, str(error), "model_not_found", "model") from None

    def _model_name(self, member: CastMember, is_base: bool) -> str:
        return self._cast.played.unique_name(member) + (BASE_SUFFIX if is_base else "")

    def _model_object(self, name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": self._started_at, "owned_by": "rolecast"}

    async def _allow_origin(self, request: web.Request, response: web.StreamResponse) -> None:
        origin = request.headers.get(hdrs.ORIGIN)
        if origin and origin in self._origins:
            response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = origin
            response.headers[hdrs.VARY] = hdrs.ORIGIN


async def _answer_preflight(request: web.Request) -> web.Response:
    wanted = request.headers.get(hdrs.ACCESS_CONTROL_REQUEST_HEADERS, "")
    return web.Response(status=204, headers={hdrs.ACCESS_CONTROL_ALLOW_HEADERS: wanted})


@web.middleware
async def _reword_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ApiError as error:
        return error.response()
    except web.HTTPNotFound:
        return ApiError(404, "this server has /v1/models and /v1/chat/completions").response()
    except web.HTTPException as error:
        return ApiError(error.status, error.text or error.reason).response()
    except web.RequestPayloadError:
        return ApiError(400, "the body cannot be read").response()
    except ConnectionError:
        # The client hung up between two chunks. Nobody reads this, but it keeps the log quiet.
        return ApiError(400, "the connection was lost").response()


def _parse(body: bytes) -> CompletionRequest:
    try:
        return CompletionRequest.model_validate(_load_json(body))
    except ValidationError as error:
        first = error.errors()[0]
        param = ".".join(map(str, first["loc"])) or None
        cause = first["msg"].removeprefix("Value error, ") if param else "send a JSON object"
        raise ApiError(400, f"{param or 'body'}: {cause}", param=param) from None
    except (ValueError, RecursionError):
        raise ApiError(400, "the body is not JSON") from None


def _load_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        # JavaScript writes half a surrogate pair where a front end has cut an emoji in two.
        return orjson.loads(replace_surrogates(json.dumps(json.loads(body), ensure_ascii=False)))
