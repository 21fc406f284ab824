"""The saved login is found where the hub's library keeps it."""

import os

import pytest

from nemoclaw.installer.downloads.locations import default_cache, has_login, token_within


@pytest.mark.parametrize(
    ("variables", "token", "exposed"),
    [
        ({}, ".cache/huggingface/token", False),
        ({"HF_HOME": "~/hf"}, "hf/token", False),
        ({"HF_HOME": "~/hf", "HF_HUB_CACHE": "$HOME/hf/"}, "hf/token", True),
        ({"HF_HUB_CACHE": "~/.cache/huggingface"}, ".cache/huggingface/token", True),
        ({"HF_HUB_CACHE": "~/hf", "HF_TOKEN_PATH": "~/hf-token"}, "hf-token", False),
    ],
)
def test_a_login_inside_the_cache_is_noticed(tmp_path, monkeypatch, variables, token, exposed):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "XDG_"))]:
        monkeypatch.delenv(name)
    for name, value in {"HOME": str(tmp_path), **variables}.items():
        monkeypatch.setenv(name, value)
    assert (has_login(), token_within(str(default_cache()))) == (False, None)
    (tmp_path / token).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / token).write_text("hf_canary")
    assert (has_login(), bool(token_within(str(default_cache())))) == (True, exposed)
