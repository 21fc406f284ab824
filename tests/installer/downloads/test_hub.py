import os
import random
import shutil
import threading

import pytest

from nemoclaw.errors import Failed, Interrupted, Refused
from nemoclaw.installer.downloads.hub import HubFile, HubRepo, default_cache
from nemoclaw.installer.downloads.transfer import Patience
from tests.installer.downloads.support import closed_port, python, unshare, watch
from tests.lab.namespace import wait_for
from tests.standins.hub import Fault

NAME, REVISION, OTHER = "acme/tiny", "a" * 40, "b" * 40
WEIGHTS = "model.safetensors"
CONTENTS = {
    WEIGHTS: random.Random(1).randbytes(900_000),
    "shard two #2.bin": random.Random(2).randbytes(300_000),
    "config.json": b"{}",
    "deep/er/same.json": b"{}",
    "empty": b"",
}
PRELUDE = f"""
import sys, pathlib
from nemoclaw.installer.downloads.hub import HubRepo
home = pathlib.Path(sys.argv[1])
repo = HubRepo(home / "cache", "{NAME}", "{REVISION}", home / "receipts")
"""


def open_repo(home, revision=REVISION, name=NAME):
    return HubRepo(home / "cache", name, revision, home / "receipts")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def repo(hub, tmp_path):
    for name, data in CONTENTS.items():
        (tmp_path / "origin" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "origin" / name).write_bytes(data)
    for revision in (REVISION, OTHER):
        hub.add_repo(NAME, revision, tmp_path / "origin")
    return open_repo(tmp_path)


@pytest.fixture
def weights(repo):
    return next(file for file in repo.files() if file.path == WEIGHTS)


def library(code, home):
    """Runs the hub's own library, which reads its settings at import."""
    prelude = f"import sys, huggingface_hub as hf; cache = sys.argv[1]; name, revision = {NAME, REVISION}\n"
    process = python(prelude + code, home / "cache")
    process.communicate()
    assert process.returncode == 0


def test_the_cache_is_left_valid_for_the_library(hub, repo, tmp_path):
    hub.page_size, hub.redirect, counts, arrived = 2, True, [], []
    repo.download(repo.files(), watch(counts.append), arrived.append)
    assert contents(repo.snapshot) == CONTENTS
    assert sorted(file.path for file in arrived) == sorted(CONTENTS)
    assert (counts[0], counts[-1]) == (0, sum(map(len, CONTENTS.values())))
    library(
        """
hf.snapshot_download(name, revision=revision, cache_dir=cache, local_files_only=True)
assert len(hf.get_cached_repo_tree(name, revision=revision, cache_dir=cache)) == 5
scan = hf.scan_cache_dir(cache)
assert not scan.warnings and len(scan.repos) == 1
check = hf.HfApi().verify_repo_checksums(name, revision=revision, cache_dir=cache)
assert check.checked_count == 5 and not check.mismatches and not check.missing_paths
""",
        tmp_path,
    )


@pytest.mark.parametrize("keep_links", [True, False])
def test_the_users_cache_is_reused_and_only_wrong_files_are_replaced(hub, repo, tmp_path, keep_links):
    hub.redirect = True
    library("hf.snapshot_download(name, revision=revision, cache_dir=cache)", tmp_path)
    if not keep_links:
        shutil.copytree((tmp_path / "cache").rename(tmp_path / "old"), tmp_path / "cache")
        shutil.rmtree(tmp_path / "cache/models--acme--tiny/blobs")
    (repo.snapshot / WEIGHTS).write_bytes(bytes(900_000))
    hub.served.clear()
    files = repo.saved_files()
    assert all(repo.exists(file) and not repo.has(file) and not repo.remaining(file) for file in files)
    repo.download(files, watch())
    assert hub.served == {WEIGHTS: 900_000}
    assert contents(repo.snapshot) == CONTENTS
    assert all(map(repo.has, files))


def test_a_file_changed_later_is_no_longer_trusted(repo, weights):
    repo.download([weights], watch())
    repo.blob(weights).write_bytes(bytes(weights.size))
    os.utime(repo.blob(weights), (1, 1))
    assert not repo.has(weights)


def test_pinned_files_never_save_a_short_listing(repo, weights, tmp_path):
    open_repo(tmp_path).download([weights], watch())
    assert repo.saved_files() == repo.files()
    assert list(contents(repo.snapshot)) == [WEIGHTS]


def test_a_damaged_listing_is_fetched_again(repo, weights, tmp_path):
    repo.download([weights], watch())
    repo.listing_path.write_bytes(b'{"files\xff')
    assert repo.saved_files() is None
    assert len(open_repo(tmp_path).files()) == len(CONTENTS)


def test_a_full_cache_needs_no_network_and_no_heavy_import(repo, tmp_path):
    repo.download(repo.files(), watch())
    code = """
import threading
from nemoclaw.installer.downloads.transfer import Watch
files = repo.files()
repo.download(files, Watch(lambda count: None, threading.Event()))
print(all(map(repo.has, files)), sum(map(repo.remaining, files)), repo.size_on_disk(files))
repo.remove(files)
print({"urllib3", "huggingface_hub"} & set(sys.modules))
"""
    assert python(PRELUDE + code, tmp_path).communicate()[0] == "True 0 1200002\nset()\n"


def test_the_token_goes_to_the_hub_only(hub, repo, weights):
    hub.token, hub.redirect = "hf_canary", True
    repo.download([weights], watch())
    seen = {(hub.url.endswith(f":{r.port}"), r.headers.get("Authorization")) for r in hub.requests}
    assert seen == {(True, "Bearer hf_canary"), (False, None)}


@pytest.mark.parametrize(
    ("status", "redirect", "before", "during"),
    [
        (401, False, "hub_token_needed", "hub_token_needed"),
        (403, False, "hub_access_denied", "hub_access_denied"),
        (404, False, "model_not_found", "model_not_found"),
        (429, False, "hub_rate_limited", "hub_rate_limited"),
        (503, False, "hub_unreachable", "download_failed"),
        (403, True, "hub_unreachable", "download_failed"),
    ],
)
def test_each_refusal_has_its_own_code(hub, repo, weights, status, redirect, before, during):
    hub.faults[WEIGHTS], hub.redirect = [Fault(status=status, forever=True)], redirect
    with pytest.raises(Refused) as refused:
        repo.check_access(weights)
    with pytest.raises(Failed) as failed:
        repo.download([weights], watch())
    assert (refused.value.code, failed.value.code) == (before, during)
    words = str([vars(refused.value), vars(failed.value)])
    assert "canary" not in words
    assert "signed" not in words


def test_a_token_that_is_no_header_is_not_shown(repo, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "“hf_canary”")
    with pytest.raises(Refused) as caught:
        repo.files()
    assert caught.value.code == "hub_token_needed"
    assert "canary" not in str(vars(caught.value))


def test_looking_writes_nothing_and_fetches_almost_nothing(hub, repo, tmp_path):
    for file in repo.files():
        repo.check_access(file)
    wait_for(lambda: hub.served.total() >= 4)  # the hub counts a body after it has sent the headers
    assert hub.served.total() == 4
    assert [path.name for path in tmp_path.iterdir()] == ["origin"]


@pytest.mark.timeout(30)
def test_a_dead_or_silent_hub_is_refused(hub, tmp_path, repo, monkeypatch):
    hub.faults["tree"] = [Fault(silent=True)]
    with closed_port() as dead:
        for endpoint in (dead, hub.url):
            monkeypatch.setenv("HF_ENDPOINT", endpoint)
            with pytest.raises(Refused) as caught:
                open_repo(tmp_path).files()
            assert caught.value.code == "hub_unreachable"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        *(({"path": path}, "hub_listing_invalid") for path in ("../x", "/x", "a/../../x", "", "a\0b")),
        ({"oid": "../" + "a" * 37}, "hub_listing_invalid"),
        ({"lfs": {"oid": "*" * 64, "size": 2}}, "hub_access_denied"),
        ({"size": "large"}, "hub_unreachable"),
    ],
)
def test_a_bad_listing_is_refused(hub, repo, change, code):
    hub.repos[NAME, REVISION][1][0].update(change)
    with pytest.raises(Refused) as caught:
        repo.files()
    assert caught.value.code == code


def test_only_this_models_folders_must_be_writable(repo, weights, tmp_path):
    (tmp_path / "cache/models--other--model").mkdir(mode=0o555, parents=True)
    repo.download([weights], watch())
    code = """
from nemoclaw.errors import Refused
try:
    repo.check_access(repo.files()[0])
except Refused as error:
    print(error.code, error.details["path"], error.hint)
"""
    powerless = unshare("--map-user=1000") if os.getuid() == 0 else ()
    assert python(PRELUDE + code, tmp_path, prefix=powerless).communicate()[0] == ""
    blobs = repo.blob(weights).parent
    blobs.chmod(0o555)
    output, _ = python(PRELUDE + code, tmp_path, prefix=powerless).communicate()
    blobs.chmod(0o755)
    assert output == f"cache_not_writable {blobs} Run: chmod -R u+rwX {blobs}\n"


@pytest.mark.timeout(20)
def test_files_arrive_side_by_side_and_survive_cancelling(hub, repo, weights):
    large = [file for file in repo.files() if file.size > 1000]
    hub.faults = {file.path: [Fault(stall_after=1000)] for file in large}
    patient = watch(patience=Patience(silence=200))

    def cancel():
        wait_for(lambda: repo.size_on_disk(large) == 2000)
        patient.cancel.set()

    threading.Thread(target=cancel).start()
    with pytest.raises(Interrupted):
        repo.download(large, patient)
    assert repo.remaining(weights) == weights.size - 1000
    repo.download(large, watch())
    assert hub.served[WEIGHTS] == weights.size


@pytest.mark.timeout(20)
def test_one_failure_stops_the_others_and_is_the_one_reported(hub, repo):
    hub.faults = {WEIGHTS: [Fault(silent=True)], "shard two #2.bin": [Fault(corrupt=True)]}
    with pytest.raises(Failed) as caught:
        repo.download(repo.files(), watch(patience=Patience(silence=200)))
    assert caught.value.code == "download_corrupt"


def test_a_local_file_is_adopted_only_if_it_is_right(repo, weights, tmp_path):
    (tmp_path / "changed").write_bytes(b"x" + CONTENTS[WEIGHTS][1:])
    for name in ("changed", "missing"):
        with pytest.raises(Failed) as caught:
            repo.adopt(weights, tmp_path / name, watch())
        assert (caught.value.code, repo.size_on_disk([weights])) == ("download_corrupt", 0)
    repo.adopt(weights, tmp_path / "origin" / WEIGHTS, watch())
    assert repo.has(weights)


def test_removing_leaves_nothing(hub, repo, tmp_path):
    hub.faults[WEIGHTS] = [Fault(cut_after=1000), Fault(status=404)]
    repo.download([file for file in repo.files() if file.path != WEIGHTS], watch())
    with pytest.raises(Failed):
        repo.download(repo.files(), watch())
    repo.remove(repo.files())
    assert [*(tmp_path / "cache").iterdir(), *(tmp_path / "receipts").iterdir()] == []


def test_removing_keeps_what_another_snapshot_uses(repo, weights, tmp_path):
    other = open_repo(tmp_path, OTHER)
    repo.download(repo.files(), watch())
    other.download([weights], watch())
    repo.remove(repo.files())
    assert other.has(weights)
    assert not repo.snapshot.exists()
    assert repo.size_on_disk(repo.files()) == weights.size


def test_removing_keeps_a_revision_that_a_branch_names(repo, tmp_path):
    repo.download(repo.files(), watch())
    (tmp_path / "cache/models--acme--tiny/refs").mkdir()
    (tmp_path / "cache/models--acme--tiny/refs/main").write_text(REVISION)
    repo.remove(repo.files())
    assert contents(repo.snapshot) == CONTENTS


@pytest.mark.parametrize(("name", "revision"), [("../x", REVISION), (NAME, "main"), (NAME, "../..")])
def test_only_a_commit_of_a_model_names_a_folder(tmp_path, name, revision):
    with pytest.raises(Refused):
        open_repo(tmp_path, revision, name)


@pytest.mark.parametrize("first", range(5))
def test_the_default_cache_is_the_librarys(monkeypatch, first):
    variables = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"]
    monkeypatch.setenv("DISK", "big disk")
    for index, name in enumerate(variables):
        monkeypatch.setenv(name, f"~/$DISK/{index}")
        if index < first:
            monkeypatch.delenv(name)
    theirs, _ = python("from huggingface_hub import constants; print(constants.HF_HUB_CACHE)").communicate()
    assert str(default_cache()) == theirs.strip()


@pytest.mark.engine
def test_the_real_hub(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    repo = open_repo(tmp_path, "12fd25f77366fa6b3b4b768ec3050bf629380bac", name)
    files = {file.path: file for file in repo.files()}
    repo.check_access(files[WEIGHTS])
    small = [files["config.json"], files["tokenizer.json"]]
    repo.download(small, watch(patience=Patience()))
    assert all(map(repo.has, small))
    assert b"LlamaForCausalLM" in (repo.snapshot / "config.json").read_bytes()
    with pytest.raises(Refused) as caught:
        repo.check_access(HubFile("no-such-file", 1, "0" * 40))
    assert caught.value.code == "model_not_found"


def test_a_spent_download_allowance_is_not_taken_for_gating(hub, repo, weights):
    hub.faults[WEIGHTS] = [Fault(status=403, headers=(("X-Error-Code", "EgressLimitReached"),))]
    with pytest.raises(Refused, match="download allowance"):
        repo.check_access(weights)
