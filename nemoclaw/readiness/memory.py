"""System memory, as far as this process's control groups let it be used."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from nemoclaw.readiness.host import Host

# For each cgroup version: its line in /proc/self/cgroup, mount, limit, usage, and prefix in memory.stat.
_CGROUPS = (
    (r"(?m)^0::(/.*)", "/sys/fs/cgroup", "memory.max", "memory.current", ""),
    (
        r"(?m)^\d+:(?:\w+,)*memory(?:,\w+)*:(/.*)",
        "/sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_",
    ),
)


class Memory(NamedTuple):
    total: int | None = None
    available: int | None = None


def read_memory(host: Host) -> Memory:
    if host.platform == "darwin":
        import psutil

        reading = psutil.virtual_memory()
        return Memory(reading.total, reading.available)

    # MemFree falls with every file written, a model's own download included; MemAvailable does not.
    info = _counters(host.read("/proc/meminfo"))
    total, available = (info[key] * 1024 if key in info else None for key in ("MemTotal", "MemAvailable"))
    for limit, room in _limits(host):
        total = total and min(total, limit)
        available = available and min(available, room)
    return Memory(total, available)


def _limits(host: Host) -> Iterator[tuple[int, int]]:
    """The limit and the room left in our group and each one above it, any of which may be the tightest."""
    membership = host.read("/proc/self/cgroup")
    for line, mount, limit_file, usage_file, prefix in _CGROUPS:
        for group in map(PurePosixPath, re.findall(line, membership)):
            for folder in (f"{mount}{each}" for each in (group, *group.parents)):
                limit = host.read(f"{folder}/{limit_file}").strip()
                if limit.isdigit():
                    stat = _counters(host.read(f"{folder}/memory.stat"))
                    cache = stat.get(prefix + "active_file", 0) + stat.get(prefix + "inactive_file", 0)
                    held = max(int(host.read(f"{folder}/{usage_file}") or 0) - cache, 0)
                    yield int(limit), max(int(limit) - held, 0)


def _counters(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(?m)^(\w+):? +(\d+)", text)}
