"""Docker, the toolkit and CDI: the right daemon, and a repair for each way that they fail."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from nemoclaw.readiness.docker import read_docker
from nemoclaw.readiness.producer import Host
from nemoclaw.readiness.registry import ENTITIES
from tests.machines import GIB, MACHINES, Machine, probe
from tests.readiness.support import findings, state
from tests.standins.docker_daemon import HANG, Docker, docker_daemon

PC = MACHINES["rtx-4090"]
SPEC = """cdiVersion: 0.5.0
containerEdits:
  deviceNodes:
  - path: /dev/nvidia-uvm
    major: 235
  - major: 1
    minor: 3
    path: /dev/nvidiactl
  mounts:
  - containerPath: /usr/lib/libcuda.so.1
    hostPath: /usr/lib/libcuda.so.580
    options:
    - ro
kind: nvidia.com/gpu
"""
JSON_SPEC = json.dumps({"kind": "nvidia.com/gpu", "containerEdits": {"mounts": [{"hostPath": "/gone.so"}]}})


def with_specs(specs, **changes):
    return replace(
        PC, files={"/dev/nvidiactl": Path(os.devnull), "/usr/lib/libcuda.so.580": "", **specs}, **changes
    )


def context_files(name, endpoint):
    meta = f"/home/.docker/contexts/meta/{hashlib.sha256(name.encode()).hexdigest()}/meta.json"
    return {
        "/home/.docker/config.json": json.dumps({"currentContext": name}),
        meta: json.dumps({"Endpoints": {"docker": {"Host": endpoint}}}),
    }


@pytest.mark.parametrize(
    ("machine", "expected"),
    [
        (replace(PC, docker=None), "docker.unavailable"),
        (replace(PC, docker=None, programs=("docker", "nvidia-ctk")), "docker.daemon_unreachable"),
        (replace(MACHINES["wsl-desktop"], docker=None), "docker.unavailable"),
        (replace(PC, environment={"DOCKER_HOST": "ssh://me:secret@127.0.0.1:0"}), "docker.host_invalid"),
        (replace(PC, environment={"DOCKER_CONTEXT": "gone"}), "docker.host_invalid"),
        (replace(PC, docker=Docker("podman")), "docker.runtime_unsupported"),
        (replace(PC, programs=()), "gpu.container_toolkit_missing"),
        (replace(PC, programs=("nvidia-ctk",)), "gpu.cdi_missing"),
        (replace(MACHINES["jetson"], docker=Docker()), "gpu.nvidia_runtime_missing"),
        (with_specs({"/etc/cdi/nvidia.yaml": SPEC.replace("so.580", "so.565")}), "gpu.cdi_stale"),
        (with_specs({"/etc/cdi/nvidia.yaml": SPEC.replace("minor: 3", "minor: 255")}), "gpu.cdi_stale"),
        (with_specs({"/etc/cdi/nvidia.yaml": SPEC, "/var/run/cdi/nvidia.json": JSON_SPEC}), "gpu.cdi_stale"),
    ],
)
def test_a_container_fault_warns_and_names_all_that_it_breaks(tmp_path, machine, expected):
    report = probe(tmp_path, machine)
    assert (report.status, findings(report)) == ("supported", {expected})
    repairable = [id for (kind, id), entity in ENTITIES.items() if kind == "capability" and entity.repairable]
    broken = {id for id in repairable if not report.has(id)} - {"host.docker.available", "host.ninfer.usable"}
    assert broken
    assert broken <= set(report.findings[0].capability_ids)
    assert "secret" not in json.dumps(report.to_json())


@pytest.mark.parametrize(("programs", "expected"), [(PC.programs, "absent"), (("nvidia-ctk",), "present")])
def test_cdi_is_the_way_to_the_gpu_only_without_the_hook(tmp_path, programs, expected):
    report = probe(tmp_path, with_specs({"/etc/cdi/nvidia.yaml": SPEC}, programs=programs))
    assert (state(report, "gpu.cdi"), state(report, "gpu.cdi_device")) == ("present", expected)
    assert not findings(report)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "colima"),
        ({"DOCKER_CONTEXT": "default"}, "docker-desktop"),
        ({"DOCKER_CONTEXT": "default", "DOCKER_HOST": " {endpoint}\n"}, "colima"),
        ({"DOCKER_HOST": "{endpoint}.gone"}, None),
    ],
)
def test_the_daemon_is_the_one_that_the_users_docker_would_use(tmp_path, variables, expected):
    with docker_daemon(Docker("colima").routes()) as path:
        environment = {key: value.format(endpoint=f"unix://{path}") for key, value in variables.items()}
        files = context_files("other", f"unix://{path}")
        report = probe(tmp_path, replace(MACHINES["wsl-desktop"], environment=environment, files=files))
    assert report.value("host.docker.runtime") == expected
    assert report.has("host.ollama.windows_placement") == (expected == "docker-desktop")


@pytest.mark.parametrize("answer", [HANG, None, b"<html>", [], {"ServerErrors": ["down"]}])
def test_a_daemon_that_answers_badly_is_unreachable(tmp_path, answer):
    with docker_daemon(Docker().routes() | {"/info": answer}) as path:
        report = probe(
            tmp_path, replace(PC, environment={"DOCKER_HOST": f"unix://{path}"}, deadline_seconds=2)
        )
    assert findings(report) == {"docker.daemon_unreachable"}
    assert report.has("host.gpu.nvidia_available")


@pytest.mark.skipif(os.geteuid() != 0, reason="becomes another user")
@pytest.mark.parametrize(("members", "expected"), [("", "permission_denied"), ("bo,ann", "login_needed")])
def test_a_forbidden_socket_says_whether_a_new_login_is_enough(members, expected):
    with docker_daemon(Docker().routes()) as path:
        root = Path(path).parent
        (root / "etc").mkdir()
        (root / "etc/group").write_text(f"docker:x:4321:{members}\n")
        for entry, mode in ((root, 0o755), (root / "etc", 0o755), (root / "etc/group", 0o644), (path, 0o660)):
            Path(entry).chmod(mode)
        os.chown(path, 0, 4321)
        os.seteuid(65534)
        try:
            docker = read_docker(Host(root, {"DOCKER_HOST": f"unix://{path}", "USER": "ann"}))
        finally:
            os.seteuid(0)
    assert docker.problem == f"host.docker.{expected}"


@pytest.mark.parametrize(
    ("docker", "files", "expected"),
    [
        (Docker(info={"DockerRootDir": "/big"}), {}, "/var/lib/containerd"),
        (Docker(), {"/etc/containerd/config.toml": '#root = "/a"\nroot = "/b"\n[x]\nroot = "/c"'}, "/b"),
        (Docker(info={"DockerRootDir": "/big", "Driver": "overlay2", "DriverStatus": []}), {}, "/big"),
        (
            Docker(info={"Containerd": {"Address": "/run/user/1000/docker/containerd/containerd.sock"}}),
            {},
            "/var/lib/docker/containerd",
        ),
        (Docker("docker-desktop"), {}, None),
    ],
)
def test_layers_are_located_where_they_really_land(tmp_path, docker, files, expected):
    report = probe(tmp_path, Machine(docker=docker, files=files))
    assert report.value("host.docker.layers_dir") == expected
    assert report.has("host.docker.storage_compatible")


def test_a_small_rootless_daemon_is_described(tmp_path):
    report = probe(
        tmp_path, Machine(docker=Docker(memory=2 * GIB, info={"SecurityOptions": ["name=rootless"]}))
    )
    facts = [report.value(f"host.docker.{id}") for id in ("version", "api_version", "rootless")]
    assert (facts, findings(report)) == (["29.1.3", "1.52", True], {"docker.resources_insufficient"})


def test_a_probe_that_trips_loses_only_its_own_facts(tmp_path):
    report = probe(tmp_path, replace(PC, docker=Docker(info={"OperatingSystem": 7})))
    assert (report.status, findings(report)) == ("supported", {"probe.inconclusive"})
    assert (state(report, "docker.daemon_reachable"), report.value("host.gpu.count")) == ("unknown", 1)
