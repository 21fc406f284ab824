"""Where the user's Hugging Face cache and login are, by the library's rules but without importing it."""

import os
from pathlib import Path

_LOGIN_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_PROFILE", "HF_OIDC_RESOURCE")


def default_cache() -> Path:
    return _named("HF_HUB_CACHE") or _named("HUGGINGFACE_HUB_CACHE") or _home() / "hub"


def has_login() -> bool:
    """The library's own answer may renew a login over the internet."""
    return any(os.environ.get(name, "").strip() for name in _LOGIN_VARIABLES) or _token_file().is_file()


def token_within(folder: str) -> str | None:
    """The saved login, if whoever can read that folder can read it too."""
    token = _token_file().resolve()
    return str(token) if token.is_relative_to(Path(folder).resolve()) and token.is_file() else None


def _token_file() -> Path:
    return _named("HF_TOKEN_PATH") or _home() / "token"


def _home() -> Path:
    return _named("HF_HOME") or (_named("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"


def _named(variable: str) -> Path | None:
    value = os.path.expanduser(os.path.expandvars(os.environ.get(variable, "")))  # noqa: PTH111 (never raises)
    return Path(value).absolute() if value else None
