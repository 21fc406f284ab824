"""This build's version and source revision."""

from nemoclaw._revision import REVISION

VERSION = "0.1.0"
CONTRACT_VERSION = 1  # of what we tell other launchers

__all__ = ["CONTRACT_VERSION", "REVISION", "VERSION"]
