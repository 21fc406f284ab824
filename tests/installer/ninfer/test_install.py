"""NInfer installs, through the real command, against the stand-in engine."""

import shutil
from dataclasses import replace

import pytest
from huggingface_hub import scan_cache_dir

from tests.installer.ninfer.support import COMMIT, FILE, PRESET, REPO
from tests.machines import RTX_4090
from tests.standins import ninfer, nvml


def test_it_serves_keyless_on_loopback_from_the_chosen_gpu(bench):
    ninfer.tell(bench.engine, load_seconds=0.5)
    bench.user.environment["HF_TOKEN"] = "hf_secret"
    deployment = bench.install().json["deployment"]

    assert (deployment["preset"], deployment["healthy"]) == (PRESET, True)
    assert (deployment["endpoint"]["model"], deployment["endpoint"]["keyFile"]) == ("qwen3.8-27b", None)
    (launch,) = bench.launches()
    assert launch["argv"][1].endswith(f"/snapshots/{COMMIT}/{FILE}")
    assert " ".join(launch["argv"][2:]) == (
        f"--host 127.0.0.1 --port {bench.port} --model-id qwen3.8-27b --max-context 245760 "
        "--kv-capacity 245760 --kv-dtype rk4v4 --gdn-state-fp16 --spec dflash2 --draft-tokens 5"
    )
    assert launch["environment"]["CUDA_VISIBLE_DEVICES"].startswith("GPU-")
    questions = [call for call in bench.calls() if call != launch]
    assert {call["environment"]["CUDA_VISIBLE_DEVICES"] for call in questions} == {"-1"}
    assert "hf_secret" not in bench.log.read_text()
    cache = scan_cache_dir(bench.cache)
    assert not cache.warnings
    assert [(it.repo_id, revision.commit_hash) for it in cache.repos for revision in it.revisions] == [
        (REPO, COMMIT)
    ]


def test_again_it_changes_nothing_though_it_has_filled_the_gpu(bench):
    bench.install()
    nvml.install(bench.user.folder / "driver", nvml.Driver((replace(RTX_4090, free=2**28),)))
    assert bench.user.json("install").acted == {"verify"}
    assert len(bench.launches()) == 1


def test_an_engine_found_on_path_starts_again_without_it_and_without_the_hub(bench):
    user = bench.user
    user.json("install", "--yes", "--preset", PRESET, "--port", bench.port, env={"PATH": str(bench.engine)})
    user.run("stop")
    assert user.json("start", env={"HF_ENDPOINT": user.nowhere}).json["deployment"]["healthy"]


def test_a_release_zip_is_neither_unpacked_nor_run_before_consent(bench):
    archive = ninfer.write_release(bench.engine)
    result = bench.user.run("install", *bench.intent(archive), expect=2)
    assert "NInfer 1.1.0 for sm89 · Preview" in result.stdout
    assert "consent_needed" in result.stderr
    assert (bench.calls(), bench.user.files()) == ([], set())


def test_an_unpacked_release_outlives_its_zip_until_it_is_purged(bench):
    user = bench.user
    inner = {"executable": "../../evil", "environment": {"LD_PRELOAD": "evil"}}
    archive = ninfer.write_release(bench.engine, inner=inner, separator="\\")
    bench.install(archive)
    assert "evil" not in bench.log.read_text()
    archive.unlink()
    shutil.rmtree(bench.engine)

    assert user.json("install").acted == {"verify"}
    user.run("stop")
    assert user.json("start").json["deployment"]["healthy"]
    user.run("uninstall", "--purge", "--yes")
    assert (user.files(), user.processes()) == (set(), [])


def test_the_pinned_bytes_are_found_in_an_earlier_commit(bench):
    bench.publish("b" * 40, size=500_000)
    bench.install()
    assert COMMIT in bench.launches()[0]["argv"][1]


def test_other_bytes_under_the_name_are_refused_before_any_download(bench):
    bench.publish(COMMIT, formats=("fp32",))
    assert bench.install(expect=2).error["code"] == "model_changed"
    assert (bench.hub.served[FILE], bench.user.files()) == (0, set())


def test_offline_it_needs_the_artifact_in_the_cache_and_asks_nobody(bench):
    offline = ["install", "--yes", "--offline", *bench.intent()]
    assert bench.user.json(*offline, expect=2).error["code"] == "offline_missing"
    assert bench.hub.requests == []
    bench.install()
    bench.user.run("uninstall", "--yes")
    bench.hub.requests.clear()
    bench.user.json(*offline)
    assert bench.hub.requests == []


def test_the_users_own_copy_is_used_and_survives_a_purge(bench):
    data = (bench.user.folder / "hub" / COMMIT / FILE).read_bytes()
    repository = bench.cache / f"models--{REPO.replace('/', '--')}"
    blob = repository / "blobs" / bench.hub.repos[REPO, COMMIT][1][0]["lfs"]["oid"]
    entry = repository / "snapshots" / ("c" * 40) / FILE
    for path in (blob, entry):
        path.parent.mkdir(parents=True)
    blob.write_bytes(data)
    entry.symlink_to(f"../../blobs/{blob.name}")

    bench.install()
    bench.user.run("uninstall", "--purge", "--yes")
    assert (bench.hub.requests, entry.read_bytes()) == ([], data)


REFUSED_EARLY = {
    "KV format rk4v4": ("engine_incompatible", {"says": {"kvFormats": ["bf16"]}}),
    "speculation dflash2": ("engine_incompatible", {"says": {"speculation": {"backends": ["mtp"]}}}),
    "contract version 2": ("no_preset_fits", {"says": {"contractVersion": 2}}),
    "older than the discovery contract": ("no_preset_fits", {"discovery": "old"}),
    "built for sm86, and the GPU here is sm89": ("no_preset_fits", {"architecture": "sm86"}),
}


@pytest.mark.parametrize("says", REFUSED_EARLY)
def test_an_engine_that_will_not_do_is_refused_before_any_effect(bench, says):
    code, script = REFUSED_EARLY[says]
    ninfer.tell(bench.engine, **script)
    error = bench.install(expect=2).error
    assert (error["code"], says in error["message"]) == (code, True), error
    assert bench.user.files() == set()


def test_a_zip_with_another_hash_is_refused_before_any_effect(bench):
    archive = ninfer.write_release(bench.engine, outer={"sha256": "0" * 64})
    assert bench.install(archive, expect=2).error["code"] == "archive_invalid"
    assert bench.user.files() == set()


def test_a_zips_engine_is_asked_before_the_weights_are_fetched(bench):
    ninfer.tell(bench.engine, says={"kvFormats": ["bf16"]})
    assert bench.install(ninfer.write_release(bench.engine), expect=1).error["code"] == "engine_incompatible"
    assert bench.hub.served[FILE] <= 1  # the byte that proves access


@pytest.mark.parametrize(
    ("artifact", "cut", "code", "says"),
    [
        ({"formats": ["nvfp4"]}, 0, "artifact_incompatible", "NVFP4 weights need native support"),
        ({"components": ["text", "mtp"]}, 0, "artifact_incompatible", "component dflash2"),
        ({}, 1, "artifact_invalid", "range exceeds the file"),
    ],
)
def test_an_artifact_that_the_inspector_faults_is_never_launched(bench, artifact, cut, code, says):
    path = bench.publish(COMMIT, **artifact)
    path.write_bytes(path.read_bytes()[: path.stat().st_size - cut])
    bench.hub.add_repo(REPO, COMMIT, path.parent)
    bench.pin(path)
    error = bench.install(expect=1).error
    assert (error["code"], says in error["message"]) == (code, True), error
    assert bench.user.json("resume", "--yes", expect=2).error["code"] == code
    assert bench.launches() == []


def test_an_engine_path_never_installs_another_engine(user):
    error = user.json("plan", "--engine-path", user.bin, "--preset", "ollama.starter", expect=2).error
    assert error["code"] == "conflicting_intent"


def test_a_windows_build_gets_windows_paths_and_the_gpu_through_wslenv(bench):
    bench.under_wsl("mirrored")
    assert bench.install(ninfer.write_release(bench.write_engine("windows", suffix=".exe"))).json[
        "deployment"
    ]["healthy"]
    (launch,) = bench.launches()
    assert launch["argv"][1].startswith("W:\\")
    assert launch["argv"][1].endswith(".ninfer")
    assert launch["environment"]["WSLENV"] == "CUDA_VISIBLE_DEVICES"


def test_a_windows_build_behind_nat_is_refused_with_the_setting(bench):
    bench.under_wsl("nat")
    error = bench.install(bench.write_engine("windows", suffix=".exe"), expect=2).error
    assert "networkingMode=mirrored" in error["hint"]
