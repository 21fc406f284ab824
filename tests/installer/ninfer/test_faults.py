"""Every step of an NInfer install is struck, and `resume` ends on the same plan with one server."""

import socket
from pathlib import Path

import pytest

from tests.containers.support import LabUser
from tests.faults import CTRL_C, KILL, Fault, matrix
from tests.installer.ninfer.support import COMMIT, FILE, Bench
from tests.standins import hub, ninfer

STEPS = ["engine", "capabilities", "weights", "inspect", "ninfer", "wait", "verify"]


def failures(bench, archive):
    """A step that is missing here fails the test, so a new one cannot stay out of the matrix."""
    files, squatters = bench.hub.faults, []

    def told(code, **script):
        return Fault(lambda: bench.tell(**script), mend=bench.tell, code=code)

    def squat(_):
        squatters.append(socket.create_server(("127.0.0.1", bench.port)))
        bench.tell()

    def spoil():
        files[FILE] = [hub.Fault(corrupt=True, forever=True)]

    def obstruct():
        scratch.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()  # a file where a folder belongs

    scratch = Path(bench.user.json("plan", *bench.intent(archive)).json["plan"]["enginePath"] + ".fetching")
    return {
        "engine": Fault(obstruct, mend=scratch.unlink, code="system_error"),
        "capabilities": told("engine_incompatible", says={"kvFormats": []}),
        "weights": Fault(spoil, mend=files.clear, code="download_corrupt"),
        "inspect": told("inspector_failed", inspection="noise"),
        "ninfer": Fault(
            lambda: bench.tell(inspection="wait"),
            squat,
            lambda: squatters.pop().close(),
            "inspect",
            "port_taken",
        ),
        "wait": told("engine_died", die="CUDA out of memory"),
        "verify": told("context_too_small", context=8192),
    }.__getitem__


def dropped_links(bench, _):
    # The first request is for the one byte that proves access.
    cuts = [hub.Fault(), hub.Fault(cut_after=100_000), hub.Fault(status=503)]
    return {"weights": Fault(lambda: bench.hub.faults.update({FILE: cuts}))}.get


def killed_engines(bench, _):
    def kill(_):
        for process in servers(bench):
            process.kill()

    return {"wait": Fault(lambda: bench.tell(load_seconds=600), kill, bench.tell, code="engine_died")}.get


def servers(bench):
    return [it for it in bench.user.processes() if "--max-context" in it.cmdline()]


KINDS = {
    "kill -9": (lambda *_: lambda _: KILL, STEPS),
    "Ctrl-C": (lambda *_: lambda _: CTRL_C, STEPS),
    "failure": (failures, STEPS),
    "dropped link": (dropped_links, ["weights"]),
    "killed engine": (killed_engines, ["wait"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_resume_ends_on_the_same_plan_with_no_leftover(bench, kind):
    ninfer.tell(bench.engine, load_seconds=1)  # or there may be no wait to strike
    user, archive = bench.user, ninfer.write_release(bench.engine)
    faults, expected = KINDS[kind]
    struck = []
    for step in matrix(user, bench.intent(archive), faults(bench, archive)):
        assert user.processes() == servers(bench), step
        assert len(servers(bench)) == 1, step
        struck.append(step)
    assert struck == expected
    user.run("uninstall", "--purge", "--yes")
    assert (user.processes(), user.files()) == ([], set())


@pytest.mark.lab
def test_a_disk_that_fills_under_the_weights_is_named_and_resumed(lab):
    host = lab.host("a", docker=False)
    user = LabUser(host)
    user.folder, user.home = lab.folder / "ninfer", host.home
    user.folder.mkdir()
    user.folder.chmod(0o777)  # the stand-in logs its calls there
    bench = Bench(user, lab.hub)
    bench.pin(bench.publish(COMMIT, size=20 << 20))
    host.small_disk(".cache", 64 << 20)
    lab.hub.rate = 2e6

    def mend():
        lab.hub.rate = None
        host.small_disk(".cache", 64 << 20)

    full = Fault(blow=lambda _: host.small_disk(".cache", 12 << 20), mend=mend, code="disk_full")
    assert list(matrix(user, bench.intent(), {"weights": full}.get)) == ["weights"]


def test_a_replacement_whose_engine_dies_brings_the_old_one_back(bench):
    bench.install()
    error = bench.install(bench.write_engine("newer", die="CUDA out of memory"), expect=1).error
    assert (error["code"], "CUDA out of memory" in error["message"]) == ("engine_died", True)
    assert bench.user.status()["healthy"]
    assert [str(bench.engine / "ninfer-serve") in it.cmdline() for it in servers(bench)] == [True]


def test_start_tells_of_an_engine_that_hangs_and_not_of_one_that_it_has_just_started(bench):
    user = bench.user
    user.json("install", "--yes", "--name", "other", *bench.intent())
    (server,) = servers(bench)
    server.suspend()
    with user.popen("start", "--name", "other") as start:
        notice = next(line for line in start.stdout if "already running" in line)
        server.resume()
        assert "Ready" in start.stdout.read()
    assert "`nemoclaw stop --name other`, then `nemoclaw start --name other`" in notice

    user.run("stop", "--name", "other")
    bench.tell(load_seconds=11)
    assert "already running" not in user.run("start", "--name", "other").stdout
