"""Where the user's Hugging Face cache is, by the library's rules but without the cost of importing it."""

import os
from pathlib import Path

# The first variable that is set wins; the cache is the given folder below it.
_VARIABLES = (
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
)


def default_cache() -> Path:
    for variable, below in _VARIABLES:
        if value := os.environ.get(variable):
            return Path(os.path.expandvars(value), below).expanduser().absolute()
    return Path.home() / ".cache/huggingface/hub"
