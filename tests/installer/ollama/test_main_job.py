"""The README's commands, with nothing standing in: pip, conda-forge, the hub and the model."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from tests.user import ROOT, copy_checkout

pytestmark = pytest.mark.engine


def test_one_command_takes_a_bare_machine_to_a_model_that_answers(with_conda, tmp_path):
    user, checkout = with_conda, copy_checkout(tmp_path / "checkout")
    user.provide(Path(sys.base_prefix, "bin/python3"))
    del user.environment["HF_ENDPOINT"]
    tools = f"{user.bin}:{user.home}/.local/bin:/usr/bin:/bin"
    pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    environment = user.environment | pip | {"PATH": tools}

    def shell(line):
        done = subprocess.run(line, shell=True, cwd=checkout, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "README.md").read_text())
    command, tests, *afterwards = "".join(blocks).splitlines()
    assert tests == "scripts/test"  # which is what is running
    printed = shell(command)

    assert "conda-forge's CPU build" in printed
    assert "open to every local user" in printed
    assert '"role":"assistant"' in shell(printed.splitlines()[-1])
    assert shutil.which("nemoclaw", path=tools) == str(user.home / ".local/bin/nemoclaw")
    endpoint = user.status()["endpoint"]
    with openai.OpenAI(base_url=endpoint["url"], api_key="none") as client:
        question = [{"role": "user", "content": "What is the capital of France?"}]
        answer = client.chat.completions.create(model=endpoint["model"], messages=question, temperature=0)
    assert "Paris" in answer.choices[0].message.content

    assert all(map(shell, afterwards))

    running = user.processes()
    environment |= dict.fromkeys(("https_proxy", "HF_ENDPOINT"), user.nowhere)
    for again in (command, "nemoclaw install --yes"):
        printed = shell(again)
        assert "Download   nothing" in printed
        assert [line for line in printed.splitlines() if line.endswith("...")] == [
            "Verify a real completion..."
        ]
    assert user.processes() == running

    shell("nemoclaw uninstall --purge --yes")
    assert user.processes() == []
    installer_s_own = (".local/share/nemoclaw-tool/", ".local/bin/nemoclaw", ".cache/pip/")
    assert [path for path in user.files() if not str(path).startswith(installer_s_own)] == []
