"""From command to verified on lab clusters, with the artifacts present and an engine that starts at once."""

import statistics
import time

from tests.clusters.rigs import ClusterUser
from tests.lab import dgx
from tests.lab.lab import Lab

_ROUNDS = 9


def run() -> list[tuple[str, float, str]]:
    two, logins = _install(2)
    eight, _ = _install(8)
    return [
        ("two nodes, command to verified (s)", two, "at most 1.8"),
        ("SSH connections to the peer", logins, "1"),
        ("eight nodes, over two", eight / two, "at most 2.5"),
    ]


def _install(count: int) -> tuple[float, float]:
    with Lab() as lab:
        user = ClusterUser(lab, dgx.sparks(lab, count))
        install, seconds = user.offer("bench"), []
        user.run(*install)
        for _ in range(_ROUNDS):
            user.run("uninstall", "--yes")
            before, began = user.worker.log("sshd").count("Accepted"), time.monotonic()
            user.run(*install)
            seconds.append(time.monotonic() - began)
        return statistics.median(seconds), user.worker.log("sshd").count("Accepted") - before
