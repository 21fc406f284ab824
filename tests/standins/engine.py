"""A scripted stand-in for vLLM and, when it is run under that name, for llama-server.

It takes their command lines, checks its weights and key, and answers their routes. What goes wrong is
told by a Script: JSON in $STANDIN_SCRIPT, overridden by what Host.script() writes, even while it runs.
"""

import argparse
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SCRIPTS = Path("/standin/scripts.json")
LLAMA = Path(sys.argv[0]).name == "llama-server"
ESCAPES = "\x1b]0;owned\x07\x1b[2J\x1b[31m[bold red]markup[/bold red][/nope]\x1b[0m"


@dataclass(frozen=True)
class Script:
    start_seconds: float = 0  # spread over the progress lines
    die: str = ""  # a key of ERRORS, or "oom_killed"; at the end of the start, or at once if it is serving
    die_on_request: bool = False  # healthy until the first completion
    hang: bool = False  # completions never answer, while /health says 200
    busy: bool = False  # completions queue behind others, whose tokens /metrics shows
    token_seconds: float = 0
    model: str = ""  # serve this name instead
    context: int = 0  # serve this context instead
    on_cpu: bool = False  # llama-server offloads no layer
    ignore_key: bool = False
    no_tool_call: bool = False
    reasoning_only: bool = False  # every token goes on thinking
    print_environment: bool = False
    print_escapes: bool = False  # in its log, its errors and its answers


VLLM_PROGRESS = (
    "Loading safetensors checkpoint shards:   0% Completed | 0/2 [00:00<?, ?it/s]\r"
    "Loading safetensors checkpoint shards: 100% Completed | 2/2 [00:01<00:00,  1.71it/s]",
    "INFO Loading weights took 1.17 seconds",
    "INFO Model loading took 0.25 GiB memory and 1.52 seconds",
    "INFO torch.compile took 3.10 s in total",
    "INFO Free memory on device (46.90/47.38 GiB) on startup.",
    "INFO Available KV cache memory: 12.40 GiB",
    "INFO GPU KV cache size: 577,872 tokens",
    "Capturing CUDA graphs (decode, FULL): 100%|##########| 35/35 [00:02<00:00, 17.20it/s]",
    "INFO Graph capturing finished in 2 secs, took 0.31 GiB",
    "INFO init engine (profile, create kv cache, warmup model) took 7.90 seconds",
)
LLAMA_PROGRESS = (
    "main: loading model",
    "load_tensors: loading model tensors, this can take a while...",
    "load_tensors: offloaded {layers}/31 layers to GPU",
    "common_init_from_params: warming up the model with an empty run - please wait ...",
    "main: model loaded",
)
ERRORS = {
    "memory_held": "ValueError: Free memory on device (31.44/47.38 GiB) on startup is less than desired GPU "
    "memory utilization (0.95, 45.01 GiB).",
    "no_cache_memory": "ValueError: No available memory for the cache blocks.",
    "context_too_large": "ValueError: To serve at least one request with the model's max seq len (130000), "
    "2.43 GiB KV cache is needed, which is larger than the available KV cache memory (2.40 GiB).",
    "cuda_oom": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB.",
    "mamba_cache": "ValueError: max_num_seqs (256) exceeds available Mamba cache blocks (96).",
    "profiling": "AssertionError: Error in memory profiling. Initial free memory 30.10 GiB, now 41.20 GiB.",
    "max_model_len": "ValueError: User-specified max_model_len (262144) is greater than the derived "
    "max_model_len (8192).",
    "architecture": "ValueError: Model architectures ['NewForCausalLM'] are not supported for now.",
    "unknown_flag": "vllm: error: unrecognized arguments: --moe-backend marlin",
    "cuda_malloc": "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 21776.00 MiB on device 0: "
    "cudaMalloc failed: out of memory",
    "unexplained": "KeyError: 'layers.0.mixer.weight'",
}
VLLM_LAST_LINE = "RuntimeError: Engine core initialization failed. See root cause above."
LLAMA_LAST_LINE = "main: exiting due to model loading error"


def script():
    told = json.loads(os.environ.get("STANDIN_SCRIPT", "{}"))
    for words, behaviour in json.loads(SCRIPTS.read_text() if SCRIPTS.exists() else "{}").items():
        if words in " ".join(sys.argv):
            told |= behaviour
    return Script(**told)


def say(line):
    print(line, file=sys.stderr, flush=True)


def fail(error):
    say(error + ESCAPES * script().print_escapes)
    say(LLAMA_LAST_LINE if LLAMA else VLLM_LAST_LINE)
    os._exit(1)


def die_if_told():
    cause = script().die
    if cause == "oom_killed":
        # Outgrow the container's limit only where it is small, so that the machine is never at risk.
        for path in (Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"), Path("/sys/fs/cgroup/memory.max")):
            limit = path.read_text().strip() if path.exists() else "max"
            if limit != "max" and int(limit) <= 1 << 30:
                _ballast = b"x" * 3 * int(limit)
        os._exit(137)
    if cause:
        fail(ERRORS[cause])


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def parse_vllm():
    parser = argparse.ArgumentParser(prog="vllm", allow_abbrev=False)
    parser.add_argument("command", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--served-model-name", dest="name")
    parser.add_argument("--revision")
    parser.add_argument("--host", default="0.0.0.0")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--max-model-len", dest="context", type=int, default=8192)
    parser.add_argument("--api-key", default=os.environ.get("VLLM_API_KEY"))
    parser.add_argument("--enable-auto-tool-choice", dest="auto_tools", action="store_true")
    parser.add_argument("--tensor-parallel-size", "-tp", type=int, default=1)
    parser.add_argument("--pipeline-parallel-size", "-pp", type=int, default=1)
    parser.add_argument("--distributed-executor-backend", default="mp")
    parser.add_argument("--nnodes", type=int, default=1)
    parser.add_argument("--node-rank", type=int, default=0)
    parser.add_argument("--master-addr", default="127.0.0.1")
    parser.add_argument("--master-port", type=int, default=29501)
    parser.add_argument("--headless", action="store_true")
    args = parser.parse_known_args()[0]
    args.keys = [args.api_key] if args.api_key else []
    return args


def parse_llama():
    parser = argparse.ArgumentParser(prog="llama-server", allow_abbrev=False)
    parser.add_argument("--model", "-m", required=True)
    parser.add_argument("--alias", "-a", dest="name")
    parser.add_argument("--host", default=os.environ.get("LLAMA_ARG_HOST", "127.0.0.1"))
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--ctx-size", "-c", dest="context", type=int, default=4096)
    parser.add_argument("--api-key", default=os.environ.get("LLAMA_API_KEY", ""))
    parser.add_argument("--api-key-file", type=argparse.FileType())
    parser.add_argument("--metrics", action="store_true")
    parser.set_defaults(auto_tools=True, headless=False)
    args = parser.parse_known_args()[0]
    args.keys = args.api_key.split() + (args.api_key_file.read().split() if args.api_key_file else [])
    return args


def check_weights(args):
    place = Path(args.model)
    if not LLAMA and not place.is_absolute():
        home = os.environ.get("HF_HOME") or Path("~/.cache/huggingface").expanduser()
        repo = Path(
            os.environ.get("HF_HUB_CACHE") or f"{home}/hub", "models--" + args.model.replace("/", "--")
        )
        place = repo / "snapshots" / (args.revision or (repo / "refs/main").read_text())
    files = [place] if LLAMA else [path for path in place.rglob("*") if not path.is_dir()]
    if not LLAMA and not any(path.suffix == ".safetensors" for path in files):
        raise FileNotFoundError(f"Cannot find any model weights with `{place}`")
    for path in files:
        path.open("rb").close()


def join_nodes(args):
    """Waits for every node, and returns a function that says whether all of them still answer."""
    if LLAMA:
        return lambda: True
    if args.distributed_executor_backend == "ray":

        def joined():
            status = subprocess.run(["ray", "status"], capture_output=True, text=True).stdout
            gpus = re.search(r"/(\d+)\.0 GPU", status)
            return gpus and int(gpus[1]) >= args.tensor_parallel_size * args.pipeline_parallel_size

        wait_until(joined)
        return joined
    if args.nnodes == 1:
        return lambda: True

    socket.if_nametoindex(os.environ.get("GLOO_SOCKET_IFNAME", "lo"))
    if args.node_rank:
        threading.Thread(target=answer_head, args=(call_head(args),), daemon=True).start()
        return None
    store = socket.create_server(("", args.master_port))
    workers, turn = [], threading.Lock()
    while len(workers) < args.nnodes - 1:
        worker, (address, _) = store.accept()
        if rank := worker.recv(16):  # a port check connects and says nothing
            say(f"INFO rank {int(rank)} joined from {address}")
            workers.append(worker)

    def all_answer():
        with turn:
            try:
                return all(worker.send(b"?") and worker.recv(1) for worker in workers)
            except OSError:
                return False

    return all_answer


def call_head(args):
    while True:
        head = socket.socket()
        head.bind((os.environ.get("VLLM_HOST_IP", ""), 0))
        if head.connect_ex((args.master_addr, args.master_port)) == 0:
            head.sendall(b"%d" % args.node_rank)
            return head
        head.close()
        time.sleep(0.02)


def answer_head(head):
    while head.recv(1):
        wait_until(lambda: not script().hang)
        head.send(b"!")


def sample(schema):
    """A value that fits a tool's JSON schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: sample(part) for name, part in schema["properties"].items()}
    return {"string": "Paris", "integer": 1, "number": 1, "boolean": True, "array": []}.get(
        schema.get("type"), {}
    )


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        args, told = self.server.args, script()
        name, context = told.model or args.name or args.model, told.context or args.context
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        if not self.server.loaded:
            return self.refuse(503, "Loading model")
        if not (told.ignore_key or self.admitted(path)):
            return self.refuse(401, "Invalid API Key" if LLAMA else "Unauthorized")
        size = {"meta": {"n_ctx": context}} if LLAMA else {"root": args.model, "max_model_len": context}
        match self.command, path:
            case "GET", "/health":
                return self.reply({"status": "ok"} if LLAMA else "")
            case "GET", "/v1/models":
                return self.reply({"object": "list", "data": [{"id": name, "object": "model", **size}]})
            case "GET", "/props" if LLAMA:
                return self.reply({"default_generation_settings": {"n_ctx": context}, "model_alias": name})
            case "GET", "/metrics":
                return self.metrics(name, told)
            case "POST", _ if path == "/v1/chat/completions" or (path == "/invocations" and not LLAMA):
                return self.complete(json.loads(body), name)
        return self.refuse(404, "Not Found")

    do_POST = do_GET  # noqa: N815

    def admitted(self, path):
        guarded = path not in ("/health", "/v1/models") if LLAMA else path.startswith("/v1")
        keys = self.server.args.keys
        bearer = self.headers["Authorization"] in [f"Bearer {key}" for key in keys]
        return not keys or not guarded or bearer or (LLAMA and self.headers["x-api-key"] in keys)

    def metrics(self, name, told):
        if LLAMA and not self.server.args.metrics:
            return self.refuse(
                501, "This server does not support metrics endpoint. Start it with `--metrics`"
            )
        self.server.tokens += 50 * told.busy
        values = (4 * told.busy, 12 * told.busy, self.server.tokens)
        if LLAMA:
            series = [
                f"llamacpp:{s}"
                for s in ("requests_processing", "requests_deferred", "tokens_predicted_total")
            ]
        else:
            names = ("num_requests_running", "num_requests_waiting", "generation_tokens_total")
            series = [f'vllm:{s}{{engine="0",model_name="{name}"}}' for s in names]
        return self.reply("".join(f"{s} {value:.1f}\n" for s, value in zip(series, values, strict=True)))

    def complete(self, request, name):
        if not LLAMA and request.get("model", name) != name:
            return self.refuse(404, f"The model `{request['model']}` does not exist.")
        tools, choice = request.get("tools"), request.get("tool_choice", "auto")
        if tools and choice == "auto" and not self.server.args.auto_tools:
            return self.refuse(400, '"auto" tool choice requires --enable-auto-tool-choice to be set')
        wait_until(lambda: not (script().hang or script().busy) and self.server.nodes_answer())
        told = script()
        if told.die_on_request:
            fail(ERRORS["unexplained"])

        limit = request.get("max_tokens") or request.get("max_completion_tokens")
        words = ["Hello", " from", " the", " stand-in." + ESCAPES * told.print_escapes][:limit]
        field, finish = ("content", "stop" if len(words) == 4 else "length")
        if told.reasoning_only:
            field, finish = "reasoning_content" if LLAMA else "reasoning", "length"
        deltas, message = [{field: word} for word in words], {field: "".join(words)}
        if tools and choice != "none" and not told.no_tool_call:
            tool = tools[0]["function"]
            function = {"name": tool["name"], "arguments": json.dumps(sample(tool.get("parameters", {})))}
            message = {"tool_calls": [{"index": 0, "id": "call_0", "type": "function", "function": function}]}
            deltas, finish = [message], "tool_calls"
        self.server.tokens += len(deltas)
        usage = {"prompt_tokens": 9, "completion_tokens": len(deltas), "total_tokens": 9 + len(deltas)}
        head = {"id": "chatcmpl-0", "object": "chat.completion", "created": int(time.time()), "model": name}

        if not request.get("stream"):
            time.sleep(told.token_seconds * len(deltas))
            message = {"role": "assistant", "content": None, **message}
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            return self.reply({**head, "choices": choices, "usage": usage})
        steps = [({"role": "assistant"}, None), *((delta, None) for delta in deltas), ({}, finish)]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        return self.stream([*events, "[DONE]"], told.token_seconds)

    def stream(self, events, pause):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events:
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            time.sleep(pause)
        self.wfile.write(b"0\r\n\r\n")

    def refuse(self, status, message):
        self.reply({"error": {"code": status, "message": message}}, status)

    def reply(self, body, status=200):
        kind, text = ("text/plain", body) if isinstance(body, str) else ("application/json", json.dumps(body))
        self.begin(status, {"Content-Type": kind, "Content-Length": len(text.encode())})
        self.wfile.write(text.encode())

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 512
    loaded = False
    tokens = 0

    def __init__(self, args):
        super().__init__((args.host, args.port), Routes, bind_and_activate=False)
        self.args = args

    def open(self):
        # Not server_bind(), which waits on a reverse lookup of the address.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_activate()
        threading.Thread(target=self.serve_forever, daemon=True).start()


def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # process 1 has no default action
    args, told = parse_llama() if LLAMA else parse_vllm(), script()
    if told.print_environment:
        say("\n".join(f"{name}={value}" for name, value in os.environ.items()))
    if told.print_escapes:
        say(ESCAPES)
    server = Server(args)
    if LLAMA:  # it answers 503 while it loads, where vLLM refuses the connection
        server.open()
    check_weights(args)
    server.nodes_answer = join_nodes(args)

    progress = LLAMA_PROGRESS if LLAMA else VLLM_PROGRESS
    for line in progress[:-1]:
        say(line.format(layers=0 if told.on_cpu else 31))
        due = time.monotonic() + told.start_seconds / (len(progress) - 1)
        wait_until(lambda due=due: time.monotonic() >= due or not script().start_seconds)
    die_if_told()
    say(progress[-1])
    server.loaded = True
    url = f"http://{args.host}:{args.port}"
    if LLAMA:
        say(f"main: server is listening on {url}")
    elif not args.headless:
        say(f"INFO Starting vLLM server on {url}")
        server.open()
    while True:
        time.sleep(0.1)
        die_if_told()


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        fail(f"{type(error).__name__}: {error}")
