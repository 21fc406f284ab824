"""Whatever a parser is given, it gives a result or an error of ours. FUZZ_ROUNDS lengthens the runs."""

import dataclasses
import io
import json
import os
import struct
import subprocess
import tarfile
import zipfile

import msgspec
import pytest

from nemoclaw.catalog.loader import load_catalog
from nemoclaw.cli import disclosure
from nemoclaw.cli.intent import read_intent
from nemoclaw.cli.reports import load_report
from nemoclaw.errors import NemoclawError
from nemoclaw.installer import ledger, state
from nemoclaw.installer.adapters.ollama import registry
from nemoclaw.installer.bundles.folder import Bundle
from nemoclaw.installer.claims import Folder
from nemoclaw.installer.containers.claims import PulledImage
from nemoclaw.installer.downloads import listing, manifests
from nemoclaw.installer.folders import Home
from nemoclaw.installer.inspection import inspect_artifact
from nemoclaw.installer.proposal import Request, _installation, what_if
from nemoclaw.installer.ssh import trust
from nemoclaw.installer.ssh.config import Target, target_of
from nemoclaw.installer.ssh.login import log_in
from nemoclaw.readiness.draft import Draft
from nemoclaw.readiness.gpus import Gpu
from nemoclaw.readiness.host import Host
from nemoclaw.readiness.ninfer import describe_ninfer, read_ninfer
from nemoclaw.readiness.ollama import parse_ollama_host
from nemoclaw.readiness.producer import produce_report
from nemoclaw.readiness.reading import read_report
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.materializers.ollama import settings_of
from tests.fuzz.mutation import binary, document, survives, text, value
from tests.installer.inspection import artifacts
from tests.machines import MACHINES, probe, running
from tests.serving.support import LAPTOP, asking, changed, plan_for
from tests.standins import ninfer

CATALOG = load_catalog()
DIGEST = "sha256:" + "a" * 64


def saved(path, read):
    def parse(content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return read()

    return parse


def planned(tmp_path, report, intent):
    selection, plan = what_if(CATALOG, Request(Home("default", tmp_path), intent), [report])
    msgspec.json.encode([disclosure.as_json(selection, plan, None, "default"), selection.report, plan.digest])
    return selection, plan


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    return probe(tmp_path_factory.mktemp("spark"), MACHINES["spark"])


def test_a_saved_report(tmp_path, spark):
    path = tmp_path / "report.json"
    survives(saved(path, lambda: planned(tmp_path, load_report(path), Intent())), document, spark.to_json())


@pytest.mark.parametrize("machine", ["spark", "rtx-4090"])
def test_the_readings_of_a_valid_report(tmp_path, machine):
    with_daemon = dataclasses.replace(MACHINES[machine], ollama_daemon="0.40.1")
    report = probe(tmp_path, with_daemon).to_json()

    def parse(values):
        stated = [it | {"value": values.get(it["id"])} for it in report["observations"]]
        planned(tmp_path, read_report(report | {"observations": stated}), Intent())

    def damage(seed, rng):
        return seed | {name: value(seed[name], rng) for name in rng.sample(sorted(seed), 1)}

    survives(parse, damage, {it["id"]: it["value"] for it in report["observations"] if "value" in it})


def test_a_report_in_an_archive(tmp_path, spark):
    path, zipped, tarred = tmp_path / "report.json", io.BytesIO(), io.BytesIO()
    path.write_text(json.dumps(spark.to_json())[:50])
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(zipfile.ZipInfo("report.json"), path.read_text(), zipfile.ZIP_DEFLATED)
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        archive.add(path, "./report.json")

    def refused():
        with pytest.raises(NemoclawError, match=r"report\.json"):
            load_report(path)

    survives(saved(path, refused), binary, zipped.getvalue(), tarred.getvalue())


def test_state_and_claims(tmp_path, spark):
    home, (selection, plan) = Home("default", tmp_path), planned(tmp_path, spark, Intent())
    state.save(home, state.Deployment(schema_version=1, current=_installation(CATALOG, selection, plan, {})))
    survives(saved(home.state, lambda: state.load(home)), document, json.loads(home.state.read_bytes()))
    claims = msgspec.to_builtins([Folder("/folder"), PulledImage("local", "unix:///socket", "image")])
    survives(saved(home.claims, lambda: set(ledger.claims_of(home))), document, claims)


@pytest.mark.parametrize(
    "seeds",
    [
        {"preset": "ollama.starter", "backend": "install-vllm", "model": "qwen3.5:4b", "agent": "codex"},
        {"context": "32k", "gpu": "0", "port": "8000", "listen": "127.0.0.1", "tls_certificate": "~/a.pem"},
        {
            "NEMOCLAW_VLLM_EXTRA_ARGS_JSON": '["--seed", "7", "-cc.mode=3", "--x={\\"a\\": 1}"]',
            "NEMOCLAW_MODEL": "host:5000/team/model:7b",
            "NEMOCLAW_VLLM_PORT": "8000",
            "NEMOCLAW_MANAGED_CLUSTER_PEERS": "me@a, fe80::1",
        },
    ],
)
def test_flags_and_variables(tmp_path, spark, seeds):
    def parse(given):
        planned(tmp_path, spark, read_intent(*(({}, given) if min(given).isupper() else (given, {}))))

    def damage(seed, rng):
        return {seed[0]: text(seed[1], rng).replace("\0", "")}  # no argument or variable holds a NUL

    survives(parse, damage, *seeds.items())


def test_ollama_tags():
    def parse(tag):
        full = settings_of(
            plan_for(changed(LAPTOP, {"platform.linux_supported": True}), asking(model=tag))
        ).tag
        assert registry.url(full, "manifests/x").isascii()

    survives(parse, text, "model:7b", "team/model:7b", "host.example:5000/team/model:7b", "host:5000/model")


def test_ollama_host():
    def parse(given):
        _, name, port, _ = parse_ollama_host(given)
        assert name
        assert 0 <= port < 65536

    survives(parse, text, "127.0.0.1:11434", "http://localhost/path/", "'[::1]:80'", "::")


@pytest.mark.parametrize("machine", ["station", "jetson"])
def test_release_files_and_proc(tmp_path, machine):
    with running(
        tmp_path, dataclasses.replace(MACHINES[machine], gpus=(), docker=None, ollama_daemon="0.40.1")
    ) as host:
        files = {
            it: it.read_text()
            for top in ("etc", "proc", "sys")
            for it in sorted((host.root / top).rglob("*"))
            if it.is_file()
        }

        def parse(damaged):
            for path, content in (files | damaged).items():
                path.write_text(content, "utf-8", "surrogateescape")
            assert read_report(json.loads(json.dumps(produce_report(host).to_json())))

        survives(parse, lambda path, rng: {path: text(files[path], rng)}, *files, allowed=())


def test_model_headers(tmp_path):
    def inspected(path):
        return saved(path, lambda: msgspec.json.encode(inspect_artifact(path)))

    keys = [
        artifacts.string("general.architecture") + struct.pack("<I", 8) + artifacts.string("llama"),
        artifacts.key("llama.context_length", 4, "I", 4096),
        artifacts.key("general.alignment", 4, "I", 32),
        artifacts.key("llama.rope.freq_base", 6, "f", 1.0),
        artifacts.key("llama.sections", 9, "IQii", 5, 2, 11, 10),
    ]
    gguf = artifacts.write_gguf(tmp_path / "m.gguf", keys)
    survives(inspected(gguf), binary, gguf.read_bytes())

    def framed(seed, rng):
        header = document(seed, rng)
        return struct.pack("<Q", len(header)) + header + bytes(8)

    header = {
        "__metadata__": {"format": "pt"},
        "a": artifacts.entry(0, 4),
        "b": artifacts.entry(4, 8, "F16", [2]),
    }
    survives(inspected(tmp_path / "m.safetensors"), framed, header)


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        (
            "model.safetensors.index.json",
            {"metadata": {"total_size": 4}, "weight_map": {"a": "one.safetensors"}},
        ),
        (
            "config.json",
            {
                "architectures": ["Llama"],
                "model_type": "llama",
                "max_position_embeddings": 4096,
                "text_config": {"num_hidden_layers": 2},
                "vision_config": {},
                "quantization_config": {"quant_method": "fp8"},
            },
        ),
    ],
)
def test_a_models_folder(tmp_path, name, seed):
    artifacts.write_shard(tmp_path / "one.safetensors", "a")
    (tmp_path / "config.json").write_text("{}")
    survives(saved(tmp_path / name, lambda: msgspec.json.encode(inspect_artifact(tmp_path))), document, seed)


def test_ninfer_releases(tmp_path):
    engine = tmp_path / "engine"
    engine.mkdir()
    for name in ("ninfer-serve", "ninfer-inspect", "script.json"):
        (engine / name).write_text("{}")
    archive = ninfer.write_release(engine)
    (outer,) = tmp_path.glob("release-manifest-*")
    packed, manifest = archive.read_bytes(), json.loads(outer.read_bytes())

    def read():
        found = read_ninfer(Host(engine_path=str(archive)))
        assert found.problem or found.identity.compute_capability

    survives(saved(archive, read), binary, packed, allowed=())
    archive.write_bytes(packed)
    survives(saved(outer, read), document, manifest, allowed=())


def test_bundles_manifests_and_listings(tmp_path):
    bundle = Bundle(tmp_path)
    index = {
        "schemaVersion": 1,
        "presets": {"a": {"platform": "linux/amd64", "artifacts": {DIGEST: ["note"]}}},
    }
    survives(saved(bundle.index_path, bundle.index), document, index)
    part = {"digest": DIGEST, "size": 1, "platform": {"os": "linux"}}
    survives(manifests.parse, document, {"config": part, "layers": [part], "manifests": [part]})
    survives(listing.parse, document, {"format_version": 1, "files": {"a": {"size": 1, "blob_id": "a" * 40}}})


def test_what_openssh_prints(tmp_path, monkeypatch):
    printed, known = tmp_path / "printed", tmp_path / "known_hosts"
    known.touch()
    for name in ("ssh", "ssh-keygen"):
        (tmp_path / name).write_text(f"#!/bin/sh\nexec cat {printed}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def damage(seed, rng):
        return text(seed, rng).encode(errors="surrogateescape")

    def configured():
        target = target_of("peer")
        return target.known_as, target.proxy(), target.at("192.0.2.1", 22).paths("IdentityFile")

    options = (
        "user me\nhostname peer\nport 22\nidentityfile ~/.ssh/%h\nproxyjump a,b\nuserknownhostsfile ~/a /b\n"
    )
    survives(saved(printed, configured), damage, options)
    target = Target(
        "peer", {"hostname": ["peer"], "port": ["22"], "user": ["me"], "userknownhostsfile": [str(known)]}
    )
    lines = "# Host peer found: line 1\npeer ssh-ed25519 AAAA\n@revoked * ssh-rsa BBBB\n"
    survives(saved(printed, lambda: trust.entries_for(target)), damage, lines)


def test_a_host_name_that_cannot_be_encoded():
    with pytest.raises(NemoclawError, match="cannot be reached"):
        log_in(Target("a..b", {"hostname": ["a..b"], "port": ["22"], "user": ["me"]}))


def test_what_ninfers_programs_print(tmp_path):
    engine, printed = ninfer.write_engine(tmp_path / "engine"), tmp_path / "printed"
    model = ninfer.write_artifact(tmp_path / "model.ninfer")
    questions = {"ninfer-serve": ["--capabilities-json"], "ninfer-inspect": ["--model", model, "--json"]}
    seeds = {
        name: json.loads(subprocess.check_output([engine / name, *it])) for name, it in questions.items()
    }
    for name in questions:
        (engine / name).write_text(f"#!/bin/sh\nexec cat {printed}\n")

    def discovered():
        describe_ninfer(Draft(), read_ninfer(Host(engine_path=str(engine))), [Gpu(0, compute_capability=89)])

    def inspected():
        msgspec.json.encode(inspect_artifact(model, str(engine)))

    survives(saved(printed, discovered), document, seeds["ninfer-serve"], allowed=())
    survives(saved(printed, inspected), document, seeds["ninfer-inspect"])
