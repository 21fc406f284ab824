"""The room that Ollama 0.40 takes for a second copy of the weights is asked for before the pull."""

import pytest

from nemoclaw.installer.adapters.ollama.pull import Pull
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import LocalNode
from nemoclaw.installer.steps.step import Context
from nemoclaw.serving.materializers.ollama import settings_of
from tests.serving.support import LAPTOP, asking, changed, plan_for, report_of


@pytest.mark.parametrize(
    ("model", "installed", "copies"),
    [
        ("qwen3.5:4b", False, 2),
        ("qwen3.5:4b", "0.40.1", 2),
        ("qwen3.5:4b", "0.32.15", 1),
        ("qwen3:1.7b", False, 1),
    ],
)
def test_room_is_kept_for_a_repacked_model(tmp_path, monkeypatch, model, installed, copies):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    host = changed(LAPTOP, {"ollama.binary": installed and "/bin/ollama", "ollama.binary_version": installed})
    plan = plan_for(changed(host, {"platform.linux_supported": True}), asking(model=model))
    node = plan.head.node
    context = Context(plan, Home("default", tmp_path), {node: LocalNode()}, reports={node: report_of(host)})
    (space,) = Pull(context, model, lambda: False, []).needs().space
    assert space.bytes == copies * settings_of(plan).download_bytes
