"""The one meaning of ready: a real completion from the expected model, as the user would get it."""

import json
import time
from collections.abc import Callable
from typing import Any, TypeVar

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.installer.adapters.adapter import LifecycleAdapter
from nemoclaw.installer.parallel import Call
from nemoclaw.installer.steps.step import Context, Progress, Step

Result = TypeVar("Result")

_WATCH_SECONDS, _DYING_SECONDS = 0.2, 1.5
_LOOK = "See `nemoclaw logs`."
_GREETING = {"messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 4}
_CITY = {"type": "string", "enum": ["Paris", "Rome", "Oslo"]}
_WEATHER = {
    "name": "get_weather",
    "description": "The weather in a city.",
    "strict": True,
    "parameters": {
        "type": "object",
        "properties": {"city": _CITY},
        "required": ["city"],
        "additionalProperties": False,
    },
}
_TOOL_REQUEST = {
    "messages": [{"role": "user", "content": "Weather in Paris?"}],
    "tools": [{"type": "function", "function": _WEATHER}],
}


class Verify(Step):
    def __init__(self, adapter: LifecycleAdapter) -> None:
        context = adapter.context
        super().__init__(context, context.plan.head.node, "verify", "Verify a real completion", adapter.steps)
        self.adapter = adapter
        self.degraded: str | None = None

    def done(self) -> bool:
        return False

    def apply(self, progress: Progress) -> None:
        endpoint = self.context.plan.endpoint
        timeout = min(endpoint.load_seconds, 600)  # a first request may compile kernels
        self.degraded = verify(self.adapter, timeout)
        if endpoint.key:
            _while_alive(self.adapter, lambda: require_refusal(self.context, None, timeout))
        if endpoint.tool_calls:
            progress.phase("checking tool calls")
            _while_alive(self.adapter, lambda: _require_tool_call(self.context, timeout))


def verify(adapter: LifecycleAdapter, timeout: float) -> str | None:
    """Raises unless the endpoint serves as planned. Returns how it falls short where it still serves."""
    context, endpoint = adapter.context, adapter.context.plan.endpoint
    if endpoint.key and (death := _first_death(adapter)):  # whoever has the port now must not get the key
        raise death
    _while_alive(adapter, lambda: _require_completion(context, timeout))
    found = _while_alive(adapter, adapter.read_back)
    if death := _first_death(adapter):
        raise death
    if (found.context_tokens or 0) < endpoint.context_tokens:
        served = (
            f"{found.context_tokens:,} tokens" if found.context_tokens else "a size that it does not tell"
        )
        raise Failed(
            "context_too_small",
            f"The engine serves a context of {served}, not the planned {endpoint.context_tokens:,}.",
            "Free some memory, or choose a preset or --context that the model can hold.",
        )
    if endpoint.on_gpu and found.gpu_share is not None and found.gpu_share < 1:
        return f"Only {int(found.gpu_share * 100)}% of the model is on the GPU; the rest runs on the CPU."
    return None


def _while_alive(adapter: LifecycleAdapter, ask: Callable[[], Result]) -> Result:
    """A death ends the wait and explains the failure: with a worker gone, a request would only hang."""
    answer = Call(ask)
    while not answer.ended(_WATCH_SECONDS):
        if death := _first_death(adapter):
            raise death
    try:
        return answer.result()
    except Failed as error:
        # A connection breaks a moment before its server is known to have ended.
        dying = error.code == "engine_unreachable" and adapter.services
        deadline = time.monotonic() + (_DYING_SECONDS if dying else 0)
        while not (death := _first_death(adapter)) and time.monotonic() < deadline:
            time.sleep(_WATCH_SECONDS / 4)
        raise death or error from None


def _first_death(adapter: LifecycleAdapter) -> Failed | None:
    return next(filter(None, adapter.deaths().values()), None)


def _ask(context: Context, request: dict[str, Any], timeout: float) -> local_http.Answer:
    return _ask_with(context.key(context.plan.endpoint.key), context, request, timeout)


def _ask_with(
    key: str | None, context: Context, request: dict[str, Any], timeout: float
) -> local_http.Answer:
    endpoint = context.plan.endpoint
    body = {"model": endpoint.model, "temperature": 0} | request
    return local_http.call(
        f"{endpoint.url}/chat/completions", body, key=key, timeout=timeout, certificate=endpoint.certificate
    )


def _message(answer: local_http.Answer) -> dict[str, Any]:
    match answer.json:
        case {"choices": [{"message": dict(message)}, *_]} if answer.status == 200:
            return message
    return {}


def _require_completion(context: Context, timeout: float) -> None:
    endpoint = context.plan.endpoint
    answer = _ask(context, _GREETING, timeout)
    message = _message(answer)
    if not message:
        raise Failed("completion_failed", f"{endpoint.url} gave no completion. {answer.complaint}", _LOOK)
    match answer.json:
        # A reasoning model may spend all its tokens on thought, or on the marker that opens it.
        case {"usage": {"completion_tokens": int(count)}} if count > 1:
            pass
        case _ if not any(message.get(field) for field in ("content", "reasoning", "reasoning_content")):
            raise Failed("completion_failed", f"{endpoint.url} gave an empty completion.", _LOOK)
    if (model := answer.json.get("model")) != endpoint.model:
        raise Failed("wrong_model", f"{endpoint.url} answered as {model!r}, not {endpoint.model!r}.", _LOOK)


def require_refusal(context: Context, old_key: str | None, timeout: float) -> None:
    if _ask_with(old_key, context, _GREETING, timeout).status not in {401, 403}:
        had = "the old key" if old_key else "no key"
        raise Failed("key_not_enforced", f"{context.plan.endpoint.url} took a request that had {had}.", _LOOK)


def _require_tool_call(context: Context, timeout: float) -> None:
    # Room for a model that thinks first; vLLM refuses a limit that the context cannot hold.
    request = _TOOL_REQUEST | {"max_tokens": min(1024, context.plan.endpoint.context_tokens // 2)}
    # Agents leave the choice to the model, so that must be accepted; a model that declines is then made to.
    for choice in ("auto", "required"):
        answer = _ask(context, request | {"tool_choice": choice}, timeout)
        match _message(answer):
            case {"tool_calls": [{"function": {"name": "get_weather", "arguments": str(text)}}, *_]}:
                if "city" in local_http.Answer(200, text.encode(errors="replace")).json:
                    return
        if answer.status != 200:
            break
    said = answer.complaint if answer.status != 200 else f"It said: {json.dumps(_message(answer))[:300]}"
    raise Failed(
        "tool_calls_failed",
        f"The model made no tool call, though this plan promises them. {said}",
        "Choose another preset, or see `nemoclaw logs`.",
    )
