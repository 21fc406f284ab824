"""The lab's hosts, links and clean-up behave as the product's tests assume."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests import assets
from tests.lab.lab import Lab
from tests.lab.namespace import wait_for

pytestmark = pytest.mark.lab


def reaches(host, address, size=56):
    return host.run(["ping", "-c1", "-W1", "-Mdo", f"-s{size}", address], check=False).returncode == 0


def cgroups(folder):
    return [
        path for pattern in (folder.name, f"*/{folder.name}") for path in Path("/sys/fs/cgroup").glob(pattern)
    ]


def test_a_host_runs_this_checkout_as_an_ordinary_user_with_no_way_out(lab, host):
    where = "import os, nemoclaw; print(os.getuid(), nemoclaw.__file__)"
    assert host.run([sys.executable, "-c", where]).stdout.split() == [
        "2000",
        str(assets.REPO / "nemoclaw/__init__.py"),
    ]
    assert host.run(["docker", "info", "--format", "{{.Name}}"]).stdout == "a\n"
    for place in (host, lab.outside):
        assert place.run(["ip", "route", "show", "default"]).stdout == ""


def test_a_machine_looks_the_same_locally_and_over_ssh(lab):
    files = {
        "/etc/os-release": "ID=ubuntu",
        "/proc/meminfo": "MemTotal: 127000000 kB",
        "/sys/class/dmi/id/product_name": "NVIDIA_DGX_Spark",
        "/usr/lib/wsl/lib/marker": "wsl",
    }

    def machine(root):
        for name, text in files.items():
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True)
            path.write_text(f"{text}\n")
        return {"FIRST": '{"a": "b c"}', "SECOND": "d"}

    a, b = lab.host("a", docker=False), lab.host("b", machine)
    a.trust(b)
    show = f"cat {' '.join(files)}; printenv FIRST SECOND"
    expected = [*files.values(), '{"a": "b c"}', "d"]
    assert b.run(["sh", "-c", show]).stdout.splitlines() == expected
    assert a.run(["ssh", "b", show]).stdout.splitlines() == expected


def test_a_user_outside_the_docker_group_is_refused(lab):
    host = lab.host("a", docker_group=False)
    assert "permission denied" in host.run(["docker", "ps"], check=False).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_reaches_the_command(lab, number):
    process = lab.host("a", docker=False).popen(["sh", "-c", "echo up; exec sleep 600"])
    process.stdout.readline()
    process.send_signal(number)
    assert process.communicate(timeout=10) == ("", "")
    assert process.returncode == -number


def test_a_small_disk_fills_up_and_can_grow(lab):
    host = lab.host("a", docker=False)
    fill = ["fallocate", "--length=2M", ".cache/large"]
    host.small_disk(".cache", 1 << 20)
    assert "No space left" in host.run(fill, check=False).stderr
    host.small_disk(".cache", 4 << 20)
    host.run(fill)


def test_docker_can_run_out_of_disk_and_be_restarted(lab, host):
    image = lab.image("engine")
    host.small_disk("/var/lib/docker", image.download_bytes)
    assert "no space left" in host.run(["docker", "pull", image], check=False).stderr
    host.small_disk("/var/lib/docker", 4 * image.unpacked_bytes)
    container = host.docker("run", "-d", "--restart=always", "--init", "--entrypoint=sleep", image, "600")
    before = host.inspect(container)["State"]["StartedAt"]
    host.restart_docker()
    state = host.inspect(container)["State"]
    assert state["Running"]
    assert state["StartedAt"] != before


def test_the_uplink_can_be_throttled_and_cut(lab):
    host = lab.host("a", docker=False)
    (lab.folder / "weights").write_bytes(bytes(1_000_000))
    fetch = ["curl", "--silent", "--max-time", "1", "-o", "weights", lab.hub.add_file(lab.folder / "weights")]
    host.uplink.throttle(100_000)
    assert host.run(fetch, check=False).returncode == 28  # timed out
    assert 0 < host.uplink.bytes_carried() < 1_000_000
    host.uplink.throttle(None)
    host.uplink.cut()
    assert host.run(fetch, check=False).returncode
    host.uplink.mend()
    wait_for(lambda: host.run(fetch, check=False).returncode == 0)
    assert host.path("weights").stat().st_size == 1_000_000


def test_the_gpu_hook_records_requests_and_can_fail(lab):
    gpu = "GPU-second"
    host = lab.host("a", gpus={"GPU-first": "NVIDIA RTX PRO 6000", gpu: "NVIDIA GB300"})
    smi = ["--rm", "--entrypoint=nvidia-smi", lab.image("engine"), "--query-gpu=uuid"]
    assert host.docker("run", "--gpus=all", *smi).split() == ["GPU-first", gpu]
    assert host.docker("run", f"--gpus=device={gpu}", *smi) == gpu
    assert host.gpu_requests() == ["all", gpu]
    assert "unknown device" in host.run(["docker", "run", "--gpus=device=7", *smi], check=False).stderr
    host.break_gpu_hook()
    assert "libnvidia-ml.so.1" in host.run(["docker", "run", "--gpus=all", *smi], check=False).stderr


def test_rails_carry_jumbo_frames_and_show_as_roce_ports(lab):
    a, b = (lab.host(name, docker=False) for name in "ab")
    first, _ = lab.rails(a, b)
    assert [reaches(a, "10.77.0.2", size) for size in (8972, 8973)] == [True, False]
    port = "/sys/class/infiniband/rocep1s0f0/ports/1"
    files = [f"{port}/gids/3", "/sys/class/net/enp1s0f0np0/speed", "/sys/class/net/enp1s0f0np0/mtu"]
    assert b.run(["cat", *files]).stdout.split() == [
        "0000:0000:0000:0000:0000:ffff:0a4d:0002",
        "200000",
        "9000",
    ]
    first.cut()
    assert [reaches(b, address) for address in ("10.77.0.1", "10.77.1.1")] == [False, True]


def test_eight_hosts_share_a_switch(lab):
    hosts = [lab.host(f"node{number}", docker=False) for number in range(8)]
    lab.switch(hosts)
    assert all(reaches(host, "10.77.0.8", 8972) for host in hosts)


@pytest.mark.parametrize(("port", "hashed"), [(22, False), (2222, True)])
def test_ssh_works_only_while_the_host_key_is_known(lab, port, hashed):
    a, b = (lab.host(name, docker=False) for name in "ab")
    b.start_sshd(port)
    ssh = ["ssh", "-oBatchMode=yes", "-p", port, "b", "hostname"]
    assert "Host key verification failed" in a.run(ssh, check=False).stderr
    a.trust(b, hashed=hashed)
    assert a.run(ssh).stdout == "b\n"
    assert a.path(".ssh/known_hosts").read_text().startswith("|1|") == hashed
    b.start_sshd(port)
    assert "IDENTIFICATION HAS CHANGED" in a.run(ssh, check=False).stderr


KILLED_RUN = """
import time
from tests.lab.lab import Lab
with Lab() as lab:
    lab.host("a").docker("run", "-d", "--entrypoint=sleep", lab.image("engine"), "600")
    print(lab.folder, flush=True)
    time.sleep(600)
"""


def test_a_killed_run_is_swept_and_a_live_one_is_not(lab):
    with subprocess.Popen([sys.executable, "-c", KILLED_RUN], cwd=assets.REPO, stdout=subprocess.PIPE) as run:
        folder = Path(run.stdout.readline().decode().strip())
        inside = psutil.Process(run.pid).children(recursive=True)
        had_cgroups = cgroups(folder)
        run.kill()
    assert had_cgroups
    assert psutil.wait_procs(inside, timeout=30)[1] == []
    with Lab() as other:
        assert not folder.exists()
        assert not cgroups(folder)
    assert not other.folder.exists()
    assert lab.folder.exists()
