"""The errors that reach a user: a stable code, what happened, and the one thing to do next."""

from collections.abc import Mapping


class NemoclawError(Exception):
    exit_code = 1

    def __init__(
        self, code: str, message: str, hint: str, details: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
        self.details = dict(details or {})

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "hint": self.hint}


class Failed(NemoclawError):
    """Something went wrong while acting."""


class Refused(NemoclawError):
    """The request was turned down before any effect."""

    exit_code = 2


class Inconclusive(NemoclawError):
    """Whether the host is safe to use could not be told."""

    exit_code = 3


class Interrupted(NemoclawError):
    """The run was told to stop."""

    exit_code = 130

    def __init__(self, hint: str = "Run the command again.") -> None:
        super().__init__("interrupted", "Interrupted.", hint)
