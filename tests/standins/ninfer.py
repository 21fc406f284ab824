"""A stand-in for ninfer-serve and ninfer-inspect, told apart by the name that it is run under.

It follows their published command lines, exit codes, JSON and routes. `write_engine` makes a folder of the
two, `write_release` a ZIP with its manifests, and `write_artifact` a model. NInfer's container layout is not
published, so that model is this file's own: a line of JSON, then padding.
What goes wrong is told by script.json beside the programs, even while they run.
"""

import argparse
import hashlib
import json
import os
import signal
import sys
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KV_FORMATS = ["bf16", "int8", "fp8", "rk8v4", "rk4v4", "rk4v4-e8", "rk2v4-e8", "nvfp4", "k8v4"]
SCRIPT = {
    "architecture": "sm89",
    "discovery": None,  # hang, noise, endless or old
    "inspection": None,  # hang, noise, endless, or wait until the script changes
    "says": {},  # replaces top-level fields of every answer
    "load_seconds": 0,
    "die": None,  # the last words of a failed load
    "context": None,  # serve this one instead
    "calls": None,  # a file that gets each command line and environment
    "overrides": None,  # a file with more of this script, for programs that are yet to be unpacked
}


def write_engine(folder, suffix="", **script):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("ninfer-serve", "ninfer-inspect"):
        program = folder / f"{name}{suffix}"
        program.write_text(f"#!{sys.executable} -IS\n{Path(__file__).read_text()}")
        program.chmod(0o755)
    (folder / "script.json").write_text(json.dumps(script))
    return folder


def tell(folder, **changes):
    path = folder / "script.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_release(engine, *, inner=(), outer=(), extra=(), separator="/"):
    """Packs a folder from `write_engine`. `inner` and `outer` change the manifests; `extra` adds entries."""
    architecture = script(engine)["architecture"]
    top = f"NInferEZ-Engine-1.1.0-{architecture}-windows-x64"
    archive = engine.parent / f"{top}.zip"
    common = {
        "schemaVersion": 1,
        "product": "NInferEZ Engine",
        "engineVersion": "1.1.0",
        "cudaArchitecture": architecture,
        "gpuModels": "RTX 4090",
        "channel": "preview",
    }
    manifest = common | {
        "contractVersion": 1,
        "qualification": "build-verified-preview",
        "executable": "ninfer-serve.exe",
        "inspector": "ninfer-inspect.exe",
    }
    files = {file.name: file.read_bytes() for file in engine.iterdir()}
    files["engine-manifest.json"] = json.dumps(manifest | dict(inner)).encode("utf-8-sig")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in [*((top + separator + name, data) for name, data in files.items()), *extra]:
            packed.writestr(name, data)
    data = archive.read_bytes()
    pins = {"fileName": archive.name, "sizeBytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    release = json.dumps(common | pins | dict(outer))
    archive.with_name(f"release-manifest-{architecture}.json").write_text(release, "utf-8-sig")
    return archive


def write_artifact(path, size=400_000, components=("text", "vision", "mtp", "dflash2"), formats=("bf16",)):
    head = json.dumps({"size": size, "components": components, "formats": formats}).encode() + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((b"standin " + head).ljust(size, b"\0"))
    return path


def script(folder=Path(__file__).parent):
    told = SCRIPT | json.loads((folder / "script.json").read_text())
    return told | (json.loads(Path(told["overrides"]).read_text()) if told["overrides"] else {})


def read_artifact(name):
    windows = sys.argv[0].endswith(".exe")
    if windows != name.startswith("W:"):  # the drive that the tests' wslpath gives
        raise ValueError(f"cannot open {name}")
    path = Path(name.removeprefix("W:").replace("\\", "/"))
    if windows and path.is_symlink():
        raise ValueError(f"Windows cannot follow the link {name}")
    with path.open("rb") as file:
        head = json.loads(file.readline(4096).removeprefix(b"standin "))
    if head["size"] != path.stat().st_size:
        raise ValueError("an object range exceeds the file")
    return head


def misbehave(how):
    if how == "hang":
        time.sleep(3600)
    if how == "noise":
        print("\x1b[2JWelcome!")
    while how == "endless":
        print("[" * 4096)


def answer(document, status=0):
    print(json.dumps({"schemaVersion": 1, "contractVersion": 1} | document | script()["says"], indent=2))
    sys.exit(status)


def build():
    return {"engineVersion": "1.1.0", "buildId": "standin", "cudaArchitecture": script()["architecture"]}


def native():
    return script()["architecture"] == "sm120a"


def discover(flag):
    misbehave(script()["discovery"])
    identity = build() | {
        "product": "NInferEZ Engine",
        "platform": "windows-x64",
        "upstream": "iamwavecut/ninfer-all",
        "unofficialDistribution": True,
    }
    capabilities = {
        "artifact": {"format": "ninfer", "containerVersions": [3]},
        "models": ["Qwen3.8-27B", "Qwen3.6-27B", "Qwen3.6-35B-A3B", "Ternary-Bonsai-2-27B"],
        "kvFormats": KV_FORMATS,
        "speculation": {
            "backends": ["none", "mtp", "dflash", "dflash2"],
            "draftTokens": {"minimum": 1, "maximum": 15},
            "modelComponentsRequired": True,
        },
        "serving": dict.fromkeys(("openAIChatCompletions", "openAIResponses", "anthropicMessages"), True)
        | {"health": "/health", "load": "/v1/load", "metrics": "/metrics", "stats": "/stats"},
        "features": dict.fromkeys(("vision", "structuredOutput", "prefixCache"), True)
        | dict.fromkeys(("nativeNvfp4Weights", "nativeFp8Weights"), native()),
    }
    answer(identity if flag == "--version-json" else identity | capabilities)


def inspect():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--model", required=True)
    parser.add_argument("--json", action="store_true", required=True)
    parser.add_argument("--estimate-memory", action="store_true")
    options = parser.parse_args()
    while script()["inspection"] == "wait":
        time.sleep(0.05)
    misbehave(script()["inspection"])
    try:
        head = read_artifact(options.model)
    except (OSError, ValueError) as error:
        answer({"valid": False, "error": {"code": "artifact_invalid", "message": str(error)}}, 1)
    nvfp4 = any("nvfp4" in name.lower() for name in head["formats"])
    fits = native() or not nvfp4
    sizes = {"payloadBytes": head["size"] - 4096, "tensorBytes": head["size"] - 5120, "resourceBytes": 1024}
    answer(
        build()
        | sizes
        | {
            "containerVersion": 3,
            "path": options.model,
            "valid": True,
            "artifactId": "00" * 16,
            "fileBytes": head["size"],
            "tensorCount": 12,
            "resourceCount": 2,
            "metadata": {"name": "standin\x1b[2J"},
            "provenance": {"source": "standin"},
            "components": [
                {"name": name, "config": {}, "resourceCount": 0, "hasProposal": False}
                for name in head["components"]
            ],
            "weightFormats": sorted(head["formats"]),
            "modelFeatures": {
                name: name in head["components"] for name in ("vision", "mtp", "dflash", "dflash2")
            },
            "compatibility": {
                "usesNvfp4Weights": nvfp4,
                "nativeNvfp4Weights": native(),
                "compatibleWithBuild": fits,
            }
            | ({} if fits else {"reason": "NVFP4 weights need native support"}),
        }
    )


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        context = script()["context"] or self.server.options.max_context
        model = {"id": self.server.options.model_id, "max_model_len": context, "context_window": context}
        routes = {"/health": {"status": "ok"}, "/v1/models": {"object": "list", "data": [model]}}
        self.reply(routes.get(self.path), "not_found")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        completion = {
            "model": self.server.options.model_id,
            "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello."}}],
            "usage": {"prompt_tokens": 3, "completion_tokens": 2},
        }
        known = self.path == "/v1/chat/completions" and request["model"] == completion["model"]
        self.reply(completion if known else None, "model_not_found")

    def reply(self, document, otherwise):
        status, code = (200, None) if document else (404, otherwise)
        if time.monotonic() < self.server.loaded_at or script()["die"]:
            status, code = 503, "model_loading"
        body = json.dumps({"error": {"code": code, "message": code}} if code else document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    def service_actions(self):
        if script()["die"] and time.monotonic() >= self.loaded_at:
            sys.exit(f"error: {script()['die']}")


def serve():
    try:
        head = read_artifact(sys.argv[1])
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--model-id", default="standin")
    parser.add_argument("--kv-dtype", choices=KV_FORMATS)
    parser.add_argument(
        "--spec", choices=[name for name in head["components"] if name not in ("text", "vision")]
    )
    parser.add_argument("--draft-tokens", type=int, choices=range(1, 16))
    for name, default in (("--port", 8080), ("--max-context", 8192), ("--kv-capacity", None)):
        parser.add_argument(name, type=int, default=default)
    for name in ("--lm-head-draft", "--gdn-state-fp16"):
        parser.add_argument(name, action="store_true")
    options = parser.parse_args(sys.argv[2:])
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    server = Server((options.host, options.port), Handler)  # the port opens before the weights load
    server.options, server.loaded_at = options, time.monotonic() + script()["load_seconds"]
    print("loading", flush=True)
    server.serve_forever(0.05)


def main():
    if calls := script()["calls"]:
        with Path(calls).open("a") as file:
            print(json.dumps({"argv": sys.argv, "environment": dict(os.environ)}), file=file)
    if Path(sys.argv[0]).stem == "ninfer-inspect":
        inspect()
    if sys.argv[1:] in (["--version-json"], ["--capabilities-json"]) and script()["discovery"] != "old":
        discover(sys.argv[1])
    serve()


if __name__ == "__main__":
    main()
