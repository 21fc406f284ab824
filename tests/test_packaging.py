"""The built package, installed outside the checkout, serves the starter for an ordinary user.

The user is not root, their home has a space and an accent, and their locale is C.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests import assets
from tests.standins.hub import Hub
from tests.user import User, copy_checkout, free_port

pytestmark = [pytest.mark.engine, pytest.mark.timeout(1200)]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
INSTALLERS = {
    "pip": 'python -m venv "$HOME/venv" && "$HOME/venv/bin/pip" install --quiet "$1"',
    "pipx": 'pipx install --quiet --python "$(command -v python)" "$1"',
    "uv": 'uv tool install --quiet --python "$(command -v python)" "$1"',
}
ALWAYS = {("wheel", "pip", "3.10"), ("git", "pip", "3.13")}
CASES = [
    pytest.param(*case, marks=() if case in ALWAYS else pytest.mark.packaging)
    for source in ("wheel", "sdist", "git")
    for installer in INSTALLERS
    for case in [(source, installer, "3.10" if (source == "wheel") == (installer == "pip") else "3.13")]
]


@pytest.fixture(scope="module")
def public():
    """A folder that another user can read, as pytest's own is not."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def sources(public):
    checkout = copy_checkout(public / "checkout")
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--message", "All"]):
        subprocess.run(["git", *words], cwd=checkout, check=True, capture_output=True)
    # The wheel is built from the sdist, so it proves that too.
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", public, checkout], check=True, capture_output=True
    )
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout, text=True).strip()
    (wheel,), (sdist,) = public.glob("*.whl"), public.glob("*.tar.gz")
    return commit, {"wheel": str(wheel), "sdist": str(sdist), "git": f"git+file://{checkout}"}


def python(public, version, installer):
    prefix = public / f"python-{version}"
    if not prefix.exists():
        assets.conda_create(prefix, f"python={version}", "pip")
    if not (prefix / "bin" / installer).exists():
        subprocess.run([prefix / "bin/pip", "install", "--quiet", installer], check=True, capture_output=True)
    return prefix / "bin"


@pytest.mark.parametrize(("source", "installer", "version"), CASES)
def test_an_installed_package_serves_the_starter(public, sources, source, installer, version):
    commit, locations = sources
    user = User(public / f"{source}-{installer}")
    user.provide(shutil.which("micromamba"))
    del user.environment["https_proxy"]
    if NOBODY:
        shutil.chown(user.home, NOBODY["user"], NOBODY["group"])
    (user.home / ".gitconfig").write_text("[safe]\ndirectory = *\n")  # the repository is another user's
    path = [user.home / "venv/bin", user.home / ".local/bin", python(public, version, installer), user.bin]
    user.environment |= {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    user.environment |= {"LC_ALL": "C", "PATH": ":".join(map(str, [*path, "/usr/bin", "/bin"]))}

    def shell(line, *arguments):
        argv = ["/bin/sh", "-c", line, "sh", *arguments]
        done = subprocess.run(
            argv, cwd=user.home, env=user.environment, capture_output=True, text=True, **NOBODY
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    try:
        with Hub() as hub:
            hub.add_repo(assets.STARTER_REPO, assets.STARTER_REVISION, assets.starter_model())
            shell(INSTALLERS[installer], locations[source])
            user.environment["HF_ENDPOINT"] = hub.url
            assert "Ready" in shell(f"nemoclaw install --preset ollama.starter --yes --port {free_port()}")
        (deployment,) = json.loads(shell("nemoclaw status --json"))["deployments"]
        assert deployment["selection"]["sourceRevision"] == commit
        assert "home é" in shell("nemoclaw uninstall --purge --yes")
    finally:
        user.close()
        shutil.rmtree(user.folder)
