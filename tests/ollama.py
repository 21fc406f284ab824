"""Real Ollama for tests: a daemon of the user's own, and a real registry that holds the starter model."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import assets
from tests.catalogs import variant
from tests.user import free_port

# A 135M model calls a tool only after it has seen it done.
_EXAMPLE = (
    "<|im_start|>user\nWeather in {0}?<|im_end|>\n<|im_start|>assistant\n"
    '<tool_call>{{"name": "get_weather", "arguments": {{"city": "{0}"}}}}</tool_call><|im_end|>\n'
)
_TOOL_TEMPLATE = (
    "{{ if .Tools }}" + _EXAMPLE.format("Rome") + _EXAMPLE.format("Oslo") + "{{ end }}"
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}{{ if .ToolCalls }}<tool_call>"
    '{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}'
    "</tool_call>{{ end }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def api(address, route, body=None):
    with _DIRECT.open(f"http://{address}/api/{route}", body and json.dumps(body).encode()) as response:
        return json.load(response)


def tags(address):
    return {model["name"]: model["digest"] for model in api(address, "tags")["models"]}


def create(environment, name, template=None):
    """Adds the starter model to a running daemon under `name`."""
    lines = [f"FROM {assets.starter_gguf()}", "PARAMETER stop <|im_end|>"]
    with tempfile.NamedTemporaryFile("w") as modelfile:
        print(
            *lines,
            *([f'TEMPLATE """{template}"""'] if template else []),
            sep="\n",
            file=modelfile,
            flush=True,
        )
        _ollama(environment, "create", name, "--file", modelfile.name)


@contextmanager
def registry(storage):
    """Yields the port of a registry whose lab/smol has the tags `tools` and `plain`, stored in `storage`."""
    if not shutil.which("docker-registry"):
        if os.environ.get("NEMOCLAW_REQUIRE_LAB"):
            pytest.fail("docker-registry is not installed")
        pytest.skip("needs the docker-registry package")
    shutil.copytree(assets.once("ollama-registry", _fill), storage)
    with _serving(storage) as port:
        yield port


def pulled(preset_id, tag, **changes):
    """A tier of the packaged catalog that serves `tag` from the tests' Ollama."""
    recipe = {"model.id": tag, "model.contextTokens": 4096, "runtime.minimumVersion": "0.24.0"}
    return variant(
        "ollama.cpu.qwen3-0-6b", preset_id, changes.get("preset"), recipe | changes.get("recipe", {})
    )


def _fill(storage):
    with tempfile.TemporaryDirectory() as home, assets.ollama_daemon(Path(home)) as environment:
        storage.mkdir()
        with _serving(storage) as port:
            for tag, template in (("tools", _TOOL_TEMPLATE), ("plain", None)):
                create(environment, f"127.0.0.1:{port}/lab/smol:{tag}", template)
                _ollama(environment, "push", "--insecure", f"127.0.0.1:{port}/lab/smol:{tag}")


@contextmanager
def _serving(storage):
    port = free_port()
    configuration = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        # Ollama wants a Location with every blob, as the public registry's redirects have.
        "http": {"addr": f"127.0.0.1:{port}", "headers": {"Location": ["#"]}},
    }
    (storage / "registry.yml").write_text(json.dumps(configuration))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", storage / "registry.yml"], **quiet) as server:
        try:
            while not _listening(port):
                assert server.poll() is None, "docker-registry exited"
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _ollama(environment, *arguments):
    subprocess.run([assets.ollama(), *arguments], env=environment, check=True, capture_output=True)
