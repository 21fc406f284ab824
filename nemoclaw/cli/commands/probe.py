"""`nemoclaw probe`."""

import os
from collections.abc import Iterator

from nemoclaw.cli import screen
from nemoclaw.cli.peers import peer_option, read_peers
from nemoclaw.cli.session import Session, command_of
from nemoclaw.readiness.gpus import gpus
from nemoclaw.readiness.producer import produce_report
from nemoclaw.readiness.report import Report
from nemoclaw.units import size

_STYLES = {"supported": "green", "warning": "yellow", "info": "dim"}


@peer_option
def probe(session: Session, peer: tuple[str, ...]) -> int:
    """Report what this machine has, and each peer. Changes nothing.

    Exits 0 if it is supported, 2 if it is incompatible, and 3 if that cannot be told.
    """
    if peers := read_peers(peer, os.environ):
        return _probe_nodes(session, peers)
    report = produce_report()
    if session.json:
        screen.print_json(report.to_json())
    else:
        draw(report)
    return report.exit_code


def _probe_nodes(session: Session, peers: tuple[str, ...]) -> int:
    from nemoclaw.installer import probing
    from nemoclaw.installer.node import connect

    nodes = connect(peers)
    reports = {name: report for name, (report, _) in zip(nodes, probing.probe(nodes), strict=True)}
    if session.json:
        listed = [{"id": name, "report": report.to_json()} for name, report in reports.items()]
        screen.print_json({"schemaVersion": 1, "nodes": listed})
    else:
        draw(reports["local"])
        for name in peers:
            screen.say()
            draw(reports[name], name)
    return min((report.exit_code for report in reports.values() if report.exit_code), default=0)


def draw(report: Report, name: str = "This machine") -> None:
    screen.say(f"{name} is {report.status}.", _STYLES.get(report.status, "red"))
    screen.say()
    screen.rows(_rows(report))
    for finding in report.findings:
        screen.say()
        screen.paragraph(f"{finding.severity}: {finding.summary}", _STYLES.get(finding.severity, "red"))
        screen.paragraph(finding.repair, indent=2)


def _rows(report: Report) -> Iterator[tuple[str, str]]:
    def known(*parts: tuple[str, str]) -> str:
        return " · ".join(words.format(value) for words, id in parts if (value := report.value(f"host.{id}")))

    yield "System", known(("{}", "platform.name"), ("{}", "os.architecture"))
    yield (
        "Memory",
        _memory(report.value("host.memory.available_bytes"), report.value("host.memory.total_bytes")),
    )
    for gpu in (devices := gpus(report)):
        facts = [gpu.name or "unnamed", _memory(gpu.memory_available, gpu.memory_total)]
        facts += ["shared with the system"] * bool(gpu.unified) + ["not usable"] * (not gpu.usable)
        yield f"GPU {gpu.index}", " · ".join([*facts, *filter(None, [gpu.uuid])])
    if not devices:
        yield "GPU", "none" if report.value("host.gpu.count") == 0 else "unknown"
    if driver := known(("{}", "gpu.driver_version")):
        yield "Driver", driver
    yield "Docker", known(("{}", "docker.version")) or "not reachable"
    ollama = known(
        ("{} installed", "ollama.binary_version"),
        ("running at {}", "ollama.daemon_url"),
        ("on Windows at {}", "ollama.windows_daemon_url"),
    )
    yield "Ollama", ollama or "none on PATH"


def _memory(available: object, total: object) -> str:
    if not isinstance(total, int):
        return "size unknown"
    return f"{size(available)} free of {size(total)}" if isinstance(available, int) else size(total)


command = command_of(probe)
