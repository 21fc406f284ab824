"""The reverse proxy that stands before an engine off loopback; this much imports without aiohttp."""

from nemoclaw.installer.guard.listening import check_address, check_bindable, check_tls

__all__ = ["check_address", "check_bindable", "check_tls"]
