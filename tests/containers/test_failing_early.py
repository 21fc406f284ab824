"""What can be known to fail does so before the large download, with its own remedy."""

import base64
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.containers.support import GIB, STATE, arguments
from tests.faults import strike
from tests.lab.host import DOCKER_ROOT
from tests.lab.lab import OUTSIDE
from tests.standins.hub import Fault

pytestmark = pytest.mark.lab
GUARDED = f"{OUTSIDE}:5001"
LOGIN = {"auths": {GUARDED: {"auth": base64.b64encode(b"me:canary-password").decode()}}}
BROKEN_HELPER = {"credsStore": "no-such-helper"}
WORDS = {
    401: ("UNAUTHORIZED", "authentication required"),
    403: ("DENIED", "requested access to the resource is denied"),
    404: ("MANIFEST_UNKNOWN", "manifest unknown"),
    429: ("TOOMANYREQUESTS", "You have reached your pull rate limit."),
}


@contextmanager
def refusing_registry(lab):
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            code, message = WORDS[server.status]
            body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
            self.send_response(200 if self.path == "/v2/" else server.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with lab.outside.network(), ThreadingHTTPServer((OUTSIDE, 5001), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_each_refusal_of_a_registry_has_its_own_remedy(rig):
    preset = rig.vllm("one", recipe={"runtime.image": f"{GUARDED}/lab/engine@sha256:{'a' * 64}"})
    cases = [
        (401, {}, "registry_login_needed"),
        (401, LOGIN, "registry_unauthorized"),
        (403, LOGIN, "registry_forbidden"),
        (429, {}, "registry_rate_limited"),
        (404, {}, "image_not_found"),
        (401, BROKEN_HELPER, "docker_credentials_broken"),
    ]
    with refusing_registry(rig.lab) as registry:
        for registry.status, config, code in cases:
            rig.host.write(".docker/config.json", json.dumps(config))
            refused = rig.install(preset, expect=2)
            assert refused.error["code"] == code, refused.error
            assert "canary-password" not in refused.stdout
    assert rig.install(preset, expect=2).error["code"] == "registry_unreachable"
    # The helper is still broken, which a public image does not mind.
    rig.install(rig.vllm("public"))


def test_all_problems_are_told_together_before_any_effect(rig):
    greedy = {"serve.arguments": arguments(("--gpu-memory-utilization", 0.95)), "model.toolCalls": False}
    preset = rig.vllm("one", size=5_000_000, recipe=greedy)
    rig.host.small_disk(DOCKER_ROOT, 50_000_000)
    rig.lab.hub.token = "one that the user lacks"
    rig.change_gpu(free=40 * GIB)
    with rig.host.network(), socket.create_server(("127.0.0.1", 8123)):
        problems = rig.install(preset, "--port", "8123", expect=2).error["problems"]
    told = {problem["code"]: problem["message"] for problem in problems}
    assert len(told) == 4
    assert DOCKER_ROOT in told["disk_full"]
    assert "8123" in told["port_taken"]
    assert "49.0 GB" in told["gpu_memory_busy"]
    assert rig.host.uplink.bytes_carried() < 1_000_000
    assert not rig.host.path(STATE).exists()


@pytest.mark.parametrize("gpu", [{"compute_capability": 86}, {"free": GIB}])
def test_a_gpu_that_cannot_serve_is_refused_before_any_download(rig, gpu):
    rig.change_gpu(**gpu)
    assert rig.install(rig.vllm("one"), expect=2).error["code"] == "no_preset_fits"
    assert not rig.lab.hub.served


def test_a_broken_toolkit_ends_the_download_and_names_its_repair(rig):
    preset = rig.vllm("one", size=5_000_000)
    rig.lab.hub.faults["model.safetensors"] = [Fault(stall_after=1000, forever=True)]
    for said, code, repair in [
        ("initialization error: load library failed: libnvidia-ml.so.1", "gpu_container_failed", "snap"),
        ("mount error: bpf_prog_query(BPF_CGROUP_DEVICE) failed", "gpu_container_failed", "no-cgroups"),
        ("failed to stat /usr/lib/libEGL_nvidia.so.565.77", "gpu_container_failed", "cdi generate"),
        ("requirement error: unsatisfied condition: cuda>=12.4", "driver_too_old", "Upgrade"),
    ]:
        rig.host.break_gpu_hook(said)
        error = rig.install(preset, expect=1).error
        assert (error["code"], said in error["message"], repair in error["hint"]) == (code, True, True), error
        assert rig.containers() == []


def test_gpu_memory_is_read_again_at_launch(rig):
    preset = rig.vllm("one")
    rig.host.uplink.throttle(2_000_000)

    def take_the_gpu():
        rig.change_gpu(free=GIB)
        rig.host.uplink.throttle(None)

    events = strike(rig.popen("install", "--preset", preset, "--yes", "--json"), "image", take_the_gpu)
    assert events[-1]["error"]["code"] == "gpu_memory_busy"
    assert rig.containers() == []


def test_only_what_the_engine_reads_is_fetched_and_a_broken_model_never_starts(rig):
    folder = rig.lab.folder / "broken"
    spare = ["onnx/model.onnx", "pytorch_model.bin", "original/consolidated.00.pth", "model-q4.gguf"]
    for name in ["model.safetensors", "modeling.py", *spare]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"This is not {name}.")
    assert rig.install(rig.vllm("one", folder=folder), expect=1).error["code"] == "artifact_invalid"
    assert set(rig.lab.hub.served) - {"tree"} == {"model.safetensors", "modeling.py"}
    again = rig.json("resume", expect=1)
    assert (again.error["code"], "vllm" in again.acted) == ("artifact_invalid", False)


def test_a_component_with_another_hash_is_not_installed(rig):
    error = rig.install(rig.vllm("one", recipe=rig.component(sha256="0" * 64)), expect=1).error
    assert (error["code"], "HASHES" in error["message"]) == ("components_failed", True)
    assert not list(rig.host.path(".local/share").rglob("extra.py"))


def test_weights_beyond_the_recipe_s_share_of_the_gpu_are_refused(rig):
    preset = rig.vllm("large", recipe={"model.downloadBytes": 47 * GIB})

    assert rig.install(preset, expect=2).error["code"] == "gpu_too_small"


def test_a_cache_that_holds_the_hub_login_is_given_to_no_container(rig):
    rig.host.write(".cache/huggingface/token", "hf_canary")
    rig.environment["HF_HUB_CACHE"] = "~/.cache/huggingface"
    assert rig.install(rig.vllm("one"), expect=2).error["code"] == "hub_token_exposed"
    assert not rig.containers()
