"""A bundle is data: what it says of itself counts for nothing."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.installer.bundles.contents import platform_for
from tests import assets
from tests.catalogs import variant, write_catalog
from tests.offline.support import one_byte_changed
from tests.standins.hub import Fault
from tests.terminal import colours, on_terminal


def forge(bundle, entry):
    """Other bytes under their own true hash, with an index that agrees."""
    digest = hashlib.sha256(b"forged").hexdigest()
    for path in (bundle / "blobs").iterdir():
        path.unlink()
    (bundle / "blobs" / digest).write_bytes(b"forged")
    entry["artifacts"] = dict.fromkeys(entry["artifacts"], (digest,))


def blob(bundle):
    return min((bundle / "blobs").iterdir())


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (forge, "bundle_corrupt"),
        (lambda bundle, _: blob(bundle).unlink(), "bundle_corrupt"),
        (lambda bundle, _: blob(bundle).write_bytes(b"short"), "bundle_corrupt"),
        (lambda _, entry: entry.update(artifacts={"lab/small@" + "2" * 40: []}), "bundle_mismatch"),
        (lambda _, entry: entry.update(artifacts={}), "bundle_mismatch"),
        (lambda _, entry: entry.update(platform="plan9/mips"), "bundle_mismatch"),
        (lambda _, entry: entry.update(recipe={"image": "mine"}), "bundle_invalid"),
    ],
    ids=["forged", "missing", "short", "other-revision", "empty", "other-platform", "specification"],
)
def test_a_bad_bundle_is_refused_and_changes_nothing(user, bundle, harm, code):
    index = json.loads((bundle / "bundle.json").read_text())
    harm(bundle, index["presets"]["small"])
    (bundle / "bundle.json").write_text(json.dumps(index))
    assert user.json("cache", "import", bundle, expect=2).error["code"] == code
    assert user.files() == set()


def test_an_unfinished_export_is_no_bundle_and_goes_on_where_it_was(user, small, hub, tmp_path):
    export = ("cache", "export", "--preset", small, "--no-engine", tmp_path / "bundle")
    hub.faults["b.safetensors"] = [Fault(cut_after=50_000), Fault(status=404)]
    assert "resume" not in user.json(*export, expect=1).error["hint"]
    assert user.json("cache", "import", tmp_path / "bundle", expect=2).error["code"] == "bundle_invalid"
    user.json(*export)
    assert hub.served["b.safetensors"] < 201_000
    user.json("cache", "import", tmp_path / "bundle")


def test_exporting_again_mends_a_bundle_from_what_is_held(user, bundle, hub):
    user.json("cache", "import", bundle)
    blob(bundle).write_bytes(b"damaged")
    hub.requests.clear()
    user.json("cache", "export", "--preset", "small", "--no-engine", bundle)
    user.json("cache", "import", bundle)
    assert hub.requests == []


def test_a_rate_limit_paces_an_export(user, small, tmp_path):
    done = user.json("cache", "export", "--preset", small, "--no-engine", "--limit-rate=250k", tmp_path / "b")
    (seconds,) = (event["seconds"] for event in done.events if event["event"] == "done")
    assert seconds > 1.5  # a slow machine only makes it longer


@pytest.mark.parametrize("rate", ["", "0", "-1M", "fast", "1e9", "20"])
def test_what_is_no_rate_is_refused(user, rate):
    assert user.json("install", f"--limit-rate={rate}", expect=2).error["code"] == "invalid_input"


def test_no_color_reaches_the_bars(user, bundle):
    assert colours(on_terminal(user, "cache", "import", bundle)[1])
    assert not colours(on_terminal(user, "cache", "import", bundle, env={"NO_COLOR": "1"})[1])


@pytest.mark.parametrize(
    ("preset", "platform"),
    [
        ("ollama.apple.qwen3-1-7b", "darwin/arm64"),
        ("llama-cpp.dgx-spark-gb10.single.muse-glimmer-30b", "linux/arm64"),
        ("vllm.linux-amd64-nvidia.single.qwen3-6-27b-fp8", "linux/amd64"),
    ],
)
def test_a_preset_for_another_machine_is_exported_for_that_machine(preset, platform):
    catalog = load_catalog()
    assert str(platform_for(catalog.presets[preset], catalog.recipe_of(catalog.presets[preset]))) == platform


def test_an_index_gives_one_platform_for_a_token_and_no_login_travels_in_clear(user, small, tmp_path):
    documents, seen = {}, []

    def add(content, **more):
        data = json.dumps(content).encode()
        documents[digest := f"sha256:{hashlib.sha256(data).hexdigest()}"] = data
        return {"digest": digest, "size": len(data), **more}

    def image(machine):
        manifest = {"config": add([machine]), "layers": [add(f"layer for {machine}")]}
        return add(manifest, platform={"os": "linux", "architecture": machine})

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(given := self.headers.get("Authorization"))
            body = b'{"token": "granted"}' if self.path.startswith("/token?") else None
            if given == "Bearer granted":
                body = documents[self.path.rpartition("/")[2]]
            self.send_response(200 if body else 401)
            self.send_header("WWW-Authenticate", f'Bearer realm="http://{address}/token",service="lab"')
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    index = add({"manifests": [image("amd64"), image("arm64")]})
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        address = f"127.0.0.1:{server.server_port}"
        (user.home / ".docker").mkdir()
        login = {"auths": {address: {"auth": base64.b64encode(b"me:secret").decode()}}}
        (user.home / ".docker/config.json").write_text(json.dumps(login))
        recipe = {"model.id": "lab/small", "model.revision": "1" * 40, "runtime.components": None}
        recipe["runtime.image"] = f"{address}/lab/engine@{index['digest']}"
        preset = variant("vllm.linux-arm64-nvidia.single.qwen3-6-27b-fp8", "far", recipe=recipe)
        user.catalog = write_catalog(tmp_path / "other", preset)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            user.json("cache", "export", "--preset", "far", tmp_path / "bundle", env={"no_proxy": "*"})
        finally:
            server.shutdown()

    carried = {path.read_bytes() for path in (tmp_path / "bundle/blobs").iterdir()}
    assert b'"layer for arm64"' in carried
    assert b'"layer for amd64"' not in carried
    assert set(seen) == {None, "Bearer granted"}


@pytest.mark.engine
def test_offline_does_not_fetch_a_file_that_proves_damaged(user, bundle, hub):
    user.provide(assets.ollama())
    user.json("cache", "import", bundle)
    hub.requests.clear()
    with one_byte_changed(min(user.home.glob(".cache/huggingface/hub/*/blobs/*"))):
        error = user.json("install", "--preset", "small", "--offline", "--yes", expect=1).error
    assert (error["code"], hub.requests) == ("offline_missing", [])
    assert "`nemoclaw resume --offline`" in error["hint"]
