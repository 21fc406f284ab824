"""A deployment under a real `systemd --user` on a lab host."""

import shutil
from pathlib import Path

import psutil
import pytest

from tests.clusters.rigs import ClusterUser
from tests.lab import dgx
from tests.lab.host import TESTER
from tests.lab.namespace import wait_for
from tests.sharing.support import STARTER, lab_starter, notices

SYSTEMD = Path("/usr/lib/systemd/systemd")
RUNTIME = f"/run/user/{TESTER}"
ODD = '/home/tester/zoë\'s 100%h $HOME "state"'

pytestmark = [pytest.mark.lab, pytest.mark.skipif(not SYSTEMD.exists(), reason="needs the systemd package")]


def start_manager(lab, host):
    """In a cgroup below the lab's own, as logind would have delegated one."""
    top = Path("/sys/fs/cgroup")
    tops = [it for it in (top, top / "unified", top / "systemd") if (it / "cgroup.procs").exists()]
    groups = [it / lab.folder.name / "user" for it in tops]
    for group in groups:
        group.mkdir(parents=True, exist_ok=True)
        for path in (group, *group.iterdir()):
            shutil.chown(path, TESTER)
    host.run(["mkdir", "-p", "/run/systemd/system"], user="root")
    host.run(["install", "-d", "-m", "700", "-o", "tester", RUNTIME], user="root")
    host.env["XDG_RUNTIME_DIR"] = RUNTIME
    join = "".join(f"echo $$ >{group}/cgroup.procs; " for group in groups)
    become = "HOME=/home/tester exec setpriv --reuid=tester --regid=tester --init-groups"
    host.popen(["sh", "-ec", f"{join}{become} {SYSTEMD} --user >/dev/null 2>&1"], user="root")
    wait_for(lambda: host.run(["systemctl", "--user", "show"], check=False).returncode == 0, 120)


def on(host, word):
    """The host's processes that have this argument."""
    here = Path(f"/proc/{host.pid}/ns/pid").readlink()
    found = []
    for process in psutil.process_iter():
        try:
            if Path(f"/proc/{process.pid}/ns/pid").readlink() == here and word in process.cmdline():
                found.append(process)
        except (OSError, psutil.Error):
            continue
    return found


def kill(host, *words):
    for process in [process for word in words for process in on(host, word)]:
        process.kill()


def test_it_returns_after_a_crash_and_a_reboot_but_not_after_stop(lab):
    user = lab_starter(lab, "a")
    host = user.host
    user.environment["XDG_STATE_HOME"] = ODD
    start_manager(lab, host)

    def serving():
        wait_for(lambda: on(host, "nemoclaw.installer.guard"), 240)
        return wait_for(lambda: user.json("status", expect=None).returncode == 0, 120)

    installed = user.json(*STARTER, "--listen", "127.0.0.1")
    assert all(words in notices(installed) for words in ("systemd user unit", "enable-linger"))
    assert "enable-linger" in user.status()["notices"][0]
    (unit,) = host.path(".config/systemd/user").glob("*.service")
    verified = host.run(["systemd-analyze", "--user", "verify", f".config/systemd/user/{unit.name}"])
    assert verified.stderr == ""

    kill(host, "serve", "nemoclaw.installer.guard")
    wait_for(lambda: not on(host, "nemoclaw.installer.guard"))
    assert serving()
    daemon = on(host, "serve")
    host.run(["systemctl", "--user", "restart", unit.name])
    assert on(host, "serve") == daemon

    kill(host, str(SYSTEMD), "--watch", "serve", "runner", "nemoclaw.installer.guard")
    wait_for(lambda: not on(host, "serve"))
    host.run(["rm", "-r", RUNTIME], user="root")
    start_manager(lab, host)
    assert serving()

    user.run("stop")
    host.run(["systemctl", "--user", "restart", unit.name])
    with user.popen("start", "--watch") as watcher:
        with pytest.raises(TimeoutError):
            wait_for(lambda: on(host, "serve"), 5)
        watcher.terminate()

    user.run("uninstall", "--yes")
    assert not [it for it in host.path(".config/systemd").rglob("*") if not it.is_dir()]
    wait_for(lambda: not on(host, "--watch"))


def test_the_units_command_mends_a_cluster_and_a_dead_guard_costs_no_rank(lab):
    user = ClusterUser(lab, dgx.sparks(lab))
    user.json(*user.offer("pair"), "--listen", user.host.address)
    ranks = user.running()

    kill(user.host, "nemoclaw.installer.guard")
    assert user.json("start", "--watch").json["deployment"]["healthy"]
    assert user.running() == ranks

    user.worker.docker("kill", *ranks[1])
    assert user.json("start", "--watch").json["deployment"]["healthy"]
    assert all(new != old for new, old in zip(user.running(), ranks, strict=True))


def test_a_mending_in_progress_gives_way_to_a_command(lab):
    user = lab_starter(lab, "a")
    user.json(*STARTER)
    kill(user.host, "serve")
    # An engine that takes for ever to come up, and still tells its version.
    real = Path(user.host.run(["readlink", "/usr/local/bin/ollama"]).stdout.strip())
    slow = f'#!/bin/sh\n[ "$1" = serve ] && exec sleep 1000\nexec {real} "$@"\n'
    user.host.write("/usr/local/bin/ollama", slow, user="root", mode=0o755)

    with user.popen("start", "--watch") as watcher:
        wait_for(lambda: on(user.host, "sleep"), 120)
        stopped = user.json("stop").json["deployment"]
        assert (watcher.wait(), stopped["state"], on(user.host, "sleep")) == (130, "stopped", [])
