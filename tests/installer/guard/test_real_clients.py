"""Real Ollama behind a real guard."""

import subprocess
import sys

import pytest
import urllib3

from nemoclaw.installer.clients import Target, find, shell_lines
from nemoclaw.installer.measure import measure
from tests import assets
from tests.installer.guard.support import KEY, free_port, running_guard

pytestmark = pytest.mark.engine

MODEL = "nemoclaw/starter:latest"
HELLO = [{"role": "user", "content": "Count from one to ten."}]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    (home / "Modelfile").write_text(f"FROM {assets.starter_gguf()}\nPARAMETER num_thread 1\n")
    with assets.ollama_daemon(home) as env:
        subprocess.run([assets.ollama(), "create", MODEL], cwd=home, env=env, check=True, capture_output=True)
        yield f"http://{env['OLLAMA_HOST']}"


@pytest.fixture(scope="module")
def guarded(ollama, tmp_path_factory):
    with running_guard(tmp_path_factory.mktemp("guard"), ollama) as guard:
        yield Target(f"http://127.0.0.1:{guard.port}/v1", MODEL, 4096, str(guard.key_file))


def python_with(client, target, *arguments):
    """Runs Python in a shell that has nothing but the client's lines, and a proxy that is down."""
    inherited = {"PATH": "/usr/bin:/bin", "http_proxy": f"http://127.0.0.1:{free_port()}"}
    script = "\n".join([*shell_lines(find(client).settings(target, inherited)), 'exec "$@"'])
    command = ["sh", "-c", script, "sh", sys.executable, *arguments]
    return subprocess.check_output(command, env=inherited, text=True)


def test_the_openai_example_prints_an_answer(guarded):
    _, *arguments = find("openai").settings(guarded).command
    assert python_with("openai", guarded, *arguments).strip()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/responses", {"input": "Hello", "max_output_tokens": 4}),
        ("/api/chat", {"messages": HELLO, "options": {"num_predict": 4}}),
        ("/api/show", {}),
    ],
)
def test_ollama_answers_a_request_addressed_to_a_public_name(guarded, path, body):
    headers = {"Host": "spark.example.com", "Origin": "https://editor.example.com", "x-api-key": KEY}
    with urllib3.PoolManager() as http:
        url = guarded.origin + path
        assert http.request("POST", url, json={"model": MODEL, **body}, headers=headers).status == 200


def test_a_real_engine_can_be_measured_through_the_guard(guarded):
    (level,) = measure(guarded.base_url, MODEL, KEY, [2], 2, 8)
    assert (level.requests, level.failures, level.tokens_estimated) == (2, {}, False)
    assert 2 <= level.tokens <= 16
