"""A chat with a deployment's model, through the endpoint and key that the user was given."""

from collections.abc import Generator, Iterator

from msgspec import Struct

from nemoclaw.errors import Failed
from nemoclaw.installer import local_http
from nemoclaw.installer.folders import Home
from nemoclaw.installer.opening import open_running

_CHARACTERS_A_TOKEN = 4


class Piece(Struct, frozen=True):
    text: str
    thought: bool


class Conversation:
    def __init__(self, home: Home, max_tokens: int | None) -> None:
        context = open_running(home).context
        self._endpoint, self.model = context.plan.endpoint, context.plan.endpoint.model
        self._key = context.key(self._endpoint.key)
        self._limit = {"max_tokens": max_tokens} if max_tokens else {}
        self._messages: list[dict[str, str]] = []

    def overflows(self, prompt: str) -> bool:
        """Whether it probably outgrows the context, which Ollama would cut without a word."""
        characters = len(prompt) + sum(len(message["content"]) for message in self._messages)
        return characters > _CHARACTERS_A_TOKEN * self._endpoint.context_tokens

    def say(self, prompt: str) -> Generator[Piece, None, None]:
        self._messages.append({"role": "user", "content": prompt})
        reply = []
        try:
            for piece in self._stream():
                reply += [] if piece.thought else [piece.text]
                yield piece
        finally:  # an answer that was cut short is still a turn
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
