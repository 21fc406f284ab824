"""Finds out, all at once and before any effect, everything that can be known to fail."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct

from nemoclaw.errors import NemoclawError, Refused
from nemoclaw.installer.node import Filesystem
from nemoclaw.installer.parallel import Call
from nemoclaw.installer.ports import require_free, require_free_everywhere
from nemoclaw.installer.steps.step import Holding, Needs, Step
from nemoclaw.records import Record
from nemoclaw.serving.snapshot import Snapshot
from nemoclaw.serving.wording import gpu_name
from nemoclaw.units import size

Examined = tuple[Needs | None, NemoclawError | None]  # a step that is true has no needs


class Disk(Record, frozen=True):
    node: str
    mount: str
    needed_bytes: int
    free_bytes: int


class Preflight(Struct, frozen=True):
    pending: dict[Step, Needs]  # the steps that are not true yet
    downloads: dict[str, int | None]
    disks: tuple[Disk, ...]
    pins: dict[str, tuple[str, ...]]
    notices: tuple[str, ...]
    problems: tuple[NemoclawError, ...]

    def require_clear(self) -> None:
        if not self.problems:
            return
        first, *others = self.problems
        listed = [it.as_json() for it in self.problems]
        details = {name: value for it in self.problems for name, value in it.details.items()}
        raise Refused(
            first.code, first.message, first.hint, details | ({"problems": listed} if others else {})
        )


def preflight(
    steps: Sequence[Step], snapshot: Snapshot, held: Mapping[str, Holding], checks: bool, offline: bool
) -> Preflight:
    problems: list[NemoclawError] = []

    examined: dict[Step, Call[Examined]] = {}

    def examine(step: Step) -> Examined:
        if _already_true(step, examined):
            return None, None
        problem = None
        try:
            if checks and not (offline and step.needs().internet):
                step.check()
        except NemoclawError as error:
            problem = error
        return step.needs(), problem

    for step in steps:  # each comes after those that it waits for
        examined[step] = Call(partial(examine, step))
    results = {step: call.result() for step, call in examined.items()}
    wanted = {step: needs for step, (needs, _) in results.items() if needs is not None}
    problems += [problem for _, problem in results.values() if problem]
    problems += _missing(wanted) if offline else ()
    disks, unmeasured = _disks(wanted)
    problems += _port_problems(wanted, held)
    problems += _disk_problems(disks, several=len(snapshot.nodes) > 1)
    problems += _memory_problems(wanted, snapshot)
    return Preflight(
        pending=wanted,
        downloads=_downloads(list(wanted.values())),
        disks=disks,
        pins={name: digests for needs in wanted.values() for name, digests in needs.pins.items()},
        notices=(*(notice for needs in wanted.values() for notice in needs.notices), *unmeasured),
        problems=tuple(problems),
    )


def _already_true(step: Step, examined: Mapping[Step, Call[Examined]]) -> bool:
    """A step that has to ask a service can tell only once that service runs."""
    earlier = (examined[other].result() for other in step.after if other.occupies or other.after)
    try:
        return all(needs is None for needs, _ in earlier) and step.done()
    except NemoclawError:
        return False


def _missing(wanted: Mapping[Step, Needs]) -> Iterator[Refused]:
    def words(step: Step, needs: Needs) -> str:
        count = sum(count or 0 for count in needs.downloads.values())
        return f"{step.title} ({size(count)})" if count else step.title

    if missing := {step.id: words(step, needs) for step, needs in wanted.items() if needs.internet}:
        yield Refused(
            "offline_missing",
            "--offline is given, but these steps need the internet:\n"
            + "\n".join(f"- {it}" for it in missing.values()),
            "Run `nemoclaw cache export --preset ID DIR` on a machine that has it, "
            "then `nemoclaw cache import DIR` here.",
            {"missing": list(missing)},
        )


def _downloads(wanted: Sequence[Needs]) -> dict[str, int | None]:
    totals: dict[str, int | None] = {}
    for word, count in (item for needs in wanted for item in needs.downloads.items()):
        before = totals.get(word, 0)
        totals[word] = None if count is None or before is None else before + count
    return {word: count for word, count in totals.items() if count != 0}


def _disks(wanted: Mapping[Step, Needs]) -> tuple[tuple[Disk, ...], list[str]]:
    """Needs add up on each filesystem; where one cannot be measured, that is said and blocks nothing."""
    totals: dict[tuple[str, int], tuple[Filesystem, int]] = {}
    unmeasured = []
    for step, space in (
        (step, space) for step, needs in wanted.items() for space in needs.space if space.bytes
    ):
        if filesystem := space.path and step.node.filesystem(space.path):
            key = step.node.id, filesystem.device
            totals[key] = filesystem, totals.get(key, (filesystem, 0))[1] + space.bytes
        else:
            unmeasured.append(f"{step.title}: takes {size(space.bytes)} on a disk that cannot be measured.")
    disks = tuple(Disk(node, it.mount, needed, it.free) for (node, _), (it, needed) in totals.items())
    return disks, unmeasured


def _disk_problems(disks: Sequence[Disk], several: bool) -> Iterator[Refused]:
    for disk in disks:
        if disk.needed_bytes > disk.free_bytes:
            place = f"{disk.mount} of {disk.node}" if several else disk.mount
            yield Refused(
                "disk_full",
                f"This needs {size(disk.needed_bytes)} on {place}, which has {size(disk.free_bytes)} free.",
                f"Free {size(disk.needed_bytes - disk.free_bytes)} there. "
                "HF_HOME moves hub models, and XDG_DATA_HOME engines and their stores.",
            )


def _port_problems(wanted: Mapping[Step, Needs], held: Mapping[str, Holding]) -> Iterator[NemoclawError]:
    for step, needs in wanted.items():
        ours = held.get(step.node.id, Holding()).ports
        for port in (port for port in (*needs.ports, *needs.host_ports) if port not in ours):
            try:
                if port in needs.host_ports:
                    require_free_everywhere(step.node, port)
                else:
                    require_free(step.node, port, address=needs.address)
            except Refused as error:
                yield error


def _memory_problems(wanted: Mapping[Step, Needs], snapshot: Snapshot) -> Iterator[Refused]:
    gpus = {node.id: node.gpu for node in snapshot.nodes}
    for step, needs in wanted.items():
        gpu = gpus[step.node.id]
        if gpu and gpu.memory_available is not None and needs.gpu_bytes > gpu.memory_available:
            place = f" on {step.node.id}" if len(gpus) > 1 else ""
            yield Refused(
                "gpu_memory_busy",
                f"The engine claims {size(needs.gpu_bytes)} of the {gpu_name(gpu)}{place}, "
                f"which has {size(gpu.memory_available)} free.",
                f"Stop what holds its memory{f' ({gpu.holders})' if gpu.holders else ''}, "
                "or choose a smaller preset.",
            )
