"""Whatever an engine answers or logs, the outcome is a result or an error of ours."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace

from nemoclaw.installer import verifier
from nemoclaw.installer.adapters.llama_cpp import LLAMA_CPP, LlamaCpp
from nemoclaw.installer.adapters.ollama.api import Daemon
from nemoclaw.installer.adapters.ollama.pull import Pull
from nemoclaw.installer.adapters.vllm import VLLM, Vllm
from nemoclaw.installer.folders import Home
from nemoclaw.installer.measure import measure
from nemoclaw.installer.node import LocalNode
from nemoclaw.installer.steps.step import Context, Progress, Run
from tests.fuzz.mutation import document, survives, text
from tests.serving.support import LAPTOP, SPARK, asking, changed, plan_for


@pytest.fixture
def engine():
    """Gives every request the same answer; `engine.saying(ask)` is a parser of that answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.answer)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    class Engine(HTTPServer):
        def saying(self, ask):
            def parse(answer):
                self.answer = answer
                return ask()

            return parse

    with Engine(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def context_of(engine, tmp_path, machine, intent=None):
    plan = plan_for(machine, intent, port=engine.server_port)
    endpoint = replace(plan.endpoint, key=None, on_gpu=False)
    plan = replace(plan, engine_key=None, endpoint=endpoint)
    return Context(plan, Home("default", tmp_path), {plan.head.node: LocalNode()})


@pytest.mark.parametrize("adapter", [Vllm, LlamaCpp])
def test_a_list_of_models_and_metrics(engine, tmp_path, adapter):
    context = context_of(engine, tmp_path, SPARK)
    model = {"id": context.plan.endpoint.model, "max_model_len": 4096, "meta": {"n_ctx": 4096}}

    def read_back():
        assert isinstance(adapter(context).read_back().context_tokens, int | None)

    survives(engine.saying(read_back), document, {"data": [model]})
    metric = engine.saying(lambda: adapter(context)._metric("tokens"))
    survives(metric, lambda seed, rng: text(seed, rng).encode(errors="replace"), 'tokens{a="b"} 1.5e+03\n')


def test_completions(engine, tmp_path):
    context = context_of(engine, tmp_path, SPARK)
    call = {"function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
    choice = {
        "message": {"content": "Hi", "tool_calls": [call]},
        "delta": {"content": "Hi"},
        "finish_reason": "stop",
    }
    answer = {"model": context.plan.endpoint.model, "choices": [choice], "usage": {"completion_tokens": 2}}
    for ask in (
        lambda: verifier._require_completion(context, 60),
        lambda: verifier._require_tool_call(context, 60),
        lambda: measure(f"{engine.url}/v1", "model", None, [1], 1, 1),
    ):
        survives(engine.saying(ask), document, answer)


def test_ollamas_answers(engine, tmp_path):
    daemon, row = Daemon(engine.url), {"name": "a", "digest": "b", "size": 1, "context_length": 1}
    survives(
        engine.saying(lambda: (daemon.version(), daemon.digests("a"))),
        document,
        {"version": "1", "models": [row]},
    )
    context = context_of(
        engine, tmp_path, changed(LAPTOP, {"platform.linux_supported": True}), asking(model="a:b")
    )
    step = Pull(context, "a", lambda: False, [])
    progress = Progress(step, Run(lambda _: None), threading.Event())
    line = {"status": "pulling", "digest": "b", "total": 2, "completed": 1}

    def lines(seed, rng):
        return document(seed, rng) + b'\n{"status": "success"}\n'

    survives(engine.saying(lambda: step._pull("a", progress)), lines, line)


@pytest.mark.parametrize("engine", [VLLM, LLAMA_CPP])
def test_logs(engine):
    def parse(log):
        engine.phase(log.splitlines())
        assert len(engine.cause(log.splitlines())[1]) <= 500

    survives(parse, text, "loading model\nValueError: CUDA out of memory\n0.1 E failed to allocate a buffer")
