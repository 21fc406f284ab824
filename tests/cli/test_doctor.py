"""The one screen, and the archive for a bug report."""

import shutil

import pytest

from tests import assets
from tests.user import free_port


@pytest.mark.parametrize("name", ["bug.tar.gz", "bug.ZIP", "bug"])
def test_plan_reads_the_report_in_the_archive(user, tmp_path, name):
    user.json("doctor", "--bundle", tmp_path / name)
    here, there = (
        user.json("plan", "--preset=ollama.starter", *it) for it in ([], ["--report", tmp_path / name])
    )
    assert here.json["selection"] == there.json["selection"]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    assert user.json("plan", "--report", tmp_path / name, expect=2).error["code"] == "report_invalid"


def test_findings_and_a_damaged_deployment_come_with_their_repairs(user):
    (user.state / "work").mkdir(parents=True)
    (user.state / "work/state.json").write_text("{")
    shown = user.run("doctor", expect=1).stdout
    assert "work: damaged" in shown
    assert "nemoclaw uninstall --name work" in shown
    assert all(it["summary"] in shown for it in user.json("probe").json.get("findings", ()))


@pytest.mark.engine
def test_the_archive_holds_the_log_and_no_secret(user, starter_hub, tmp_path):
    user.provide(assets.ollama())
    user.json("install", "--preset=ollama.starter", "--yes", "--listen=127.0.0.1", f"--port={free_port()}")
    run = user.state / "default/run"
    secrets = [(run / "key").read_text(), "from-a-variable", "hf_" + "x" * 30, "me:password", str(user.home)]
    with (run / "ollama.log").open("a") as log:
        print("said {} {} {} http://{}@proxy {}/file".format(*secrets), file=log)

    user.json("doctor", "--bundle", tmp_path / "bug.zip", env={"MY_TOKEN": secrets[1]})

    shutil.unpack_archive(tmp_path / "bug.zip", tmp_path / "bug")
    text = "".join(path.read_text() for path in (tmp_path / "bug").iterdir())
    assert "said REDACTED REDACTED REDACTED http://REDACTED@proxy /home/USER/file" in text
    assert [it for it in [*secrets, str(user.home.parent / "home")] if it in text] == []
