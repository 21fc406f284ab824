"""This build's version and source revision."""

from nemoclaw._revision import REVISION

VERSION = "0.1.0"

__all__ = ["REVISION", "VERSION"]
