"""A container deployment's life, on real Docker with the stand-in engine."""

import pytest

from tests.containers.support import GIB, LABEL, UUID

pytestmark = pytest.mark.lab


def test_vllm_is_started_as_planned_and_purged_without_a_trace(rig):
    preset = rig.vllm("one", recipe=rig.component())
    planned = rig.json("plan", "--preset", preset).json
    done = rig.install(preset)
    assert done.acted == {"image", "gpu-check", "components", "weights", "vllm", "wait", "verify"}

    found = rig.container()
    host, labels = found["HostConfig"], found["Config"]["Labels"]
    assert found["Name"] == "/nemoclaw-2000-default-vllm"
    assert (labels[LABEL + "uid"], labels[LABEL + "deployment"]) == ("2000", "default")
    assert labels[LABEL + "plan"] == done.json["deployment"]["selection"]["planDigest"]
    assert host["PortBindings"] == {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": "8000"}]}
    assert host["RestartPolicy"]["Name"] == "unless-stopped"
    assert [it["Destination"] for it in found["Mounts"] if it["RW"]] == ["/root/.cache/vllm"]
    assert {"HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1"} <= set(found["Config"]["Env"])
    assert rig.host.gpu_requests() == [UUID, UUID]
    assert (
        rig.host.docker("exec", found["Id"], "python3", "-c", "import extra; print(extra.WORD)")
        == "installed"
    )
    assert rig.host.run(["find", ".", "!", "-user", "tester"]).stdout == ""
    assert planned["plan"]["nodes"][0]["gpu"] == UUID

    # Its own port and memory are not counted against it.
    rig.change_gpu(free=2 * GIB)
    assert rig.json("install").acted == {"verify"}
    assert rig.container()["Id"] == found["Id"]

    rig.json("uninstall", "--yes")
    assert rig.containers() == []
    assert rig.host.docker("images", "--quiet")
    rig.json("uninstall", "--purge", "--yes")
    assert rig.host.docker("images", "--quiet") == rig.host.docker("volume", "ls", "--quiet") == ""
    assert rig.host.run(["find", ".", "-type", "f"]).stdout == ""


def test_llama_cpp_is_hardened_and_holds_more_than_its_weights(rig):
    rig.install(rig.llama_cpp("one"))
    found = rig.container()
    assert (found["Config"]["User"], found["HostConfig"]["CapDrop"]) == ("2000:2000", ["ALL"])
    assert found["HostConfig"]["ReadonlyRootfs"]
    rig.change_gpu(free=2 * GIB)
    assert rig.json("install").acted == {"verify"}
    rig.json("uninstall", "--yes")
    assert rig.host.docker("volume", "ls", "--quiet") == ""  # the key was in one
