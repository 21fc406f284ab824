"""A chat with a deployment's model, through the endpoint and key that the user was given."""

from collections.abc import Iterator

from msgspec import Struct

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http, state
from nemoclaw.installer.folders import Home
from nemoclaw.installer.steps.step import Context


class Piece(Struct, frozen=True):
    text: str
    thought: bool


class Conversation:
    def __init__(self, home: Home, max_tokens: int | None) -> None:
        deployment = state.require(home)
        plan = (deployment.current or deployment.installations[0]).plan
        self._endpoint, self.model = plan.endpoint, plan.endpoint.model
        self._key = Context(plan, home, {}).key(plan.endpoint.key)
        self._limit = {"max_tokens": max_tokens} if max_tokens else {}
        self._messages: list[dict[str, str]] = []

    def say(self, prompt: str) -> Iterator[Piece]:
        self._messages.append({"role": "user", "content": prompt})
        reply = []
        for piece in self._stream():
            reply += [] if piece.thought else [piece.text]
            yield piece
        self._messages.append({"role": "assistant", "content": "".join(reply)})

    def _stream(self) -> Iterator[Piece]:
        body = {"model": self.model, "messages": self._messages} | self._limit
        try:
            for chunk in local_http.stream_chat(
                self._endpoint.url, self._key, body, self._endpoint.load_seconds, self._endpoint.certificate
            ):
                for choice in chunk.choices or ():
                    for field in ("reasoning", "reasoning_content", "content"):
                        if text := getattr(choice.delta, field, None):
                            yield Piece(text, thought=field != "content")
        except Failed as error:
            raise Failed(error.code, error.message, "See `nemoclaw status`.") from error
