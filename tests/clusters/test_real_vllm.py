"""Real vLLM, on the CPU, answers with half of its layers on each of two hosts."""

import pytest

from tests import assets
from tests.clusters.rigs import ClusterUser
from tests.containers.support import GIB, arguments
from tests.lab import dgx

pytestmark = [pytest.mark.lab, pytest.mark.vllm, pytest.mark.timeout(2400)]
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


def test_real_vllm_answers_across_two_hosts(lab):
    """`pytest -s` shows each command as a user would see it."""
    user = ClusterUser(lab, dgx.sparks(lab))
    recipe = {
        "execution.tensorParallelSize": 1,
        "execution.pipelineParallelSize": 2,
        "model.toolCalls": False,
        "readiness.timeoutSeconds": 1200,
        "serve.environment": None,
        "serve.arguments": arguments(
            # With --enforce-eager, a pipeline on the CPU turns healthy and dies at its first request.
            ("--compilation-config", '{"mode":2,"backend":"eager"}'),
            ("--max-num-batched-tokens", 256),
            ("--max-num-seqs", 4),
            ("--dtype", "bfloat16"),
            ("--kv-cache-memory-bytes", GIB // 4),
            ("--gpu-memory-utilization", 0.1),
        ),
    }
    install = user.offer("smol", image="vllm", folder=assets.starter_model(), recipe=recipe)

    def run(*words, expect=0):
        result = user.run(*words, expect=None)
        print(f"$ nemoclaw {' '.join(words)}\n{result.stdout}{result.stderr}")
        assert result.returncode == expect, user.run("logs", expect=None).stdout

    run(*install)
    run("status")
    request = {"model": "smol", "messages": QUESTION, "temperature": 0, "max_tokens": 12}
    reply = user.host.http("http://127.0.0.1:8000/v1/chat/completions", request, key=user.key(), timeout=300)
    print(answer := reply.json()["choices"][0]["message"]["content"])
    assert "Paris" in answer
    stages = [line for line in user.run("logs", "--lines", "2000").stdout.splitlines() if "PP rank" in line]
    print(*stages, sep="\n")
    assert any(line.startswith("b/vllm") and "PP rank 1" in line for line in stages)

    user.worker.docker("kill", *user.running()[1])
    run("status", expect=1)
    run("uninstall", "--purge", "--yes")
    assert not user.leftovers()
