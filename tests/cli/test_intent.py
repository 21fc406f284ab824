import pytest

from nemoclaw.cli.intent import read_intent
from nemoclaw.errors import Refused


def choices(options=None, **variables):
    return [(it.kind, it.value) for it in read_intent(options or {}, variables).choices]


@pytest.mark.parametrize(
    ("typed", "backend"),
    [
        (" Install-vLLM\r\n", "vllm"),
        ("ollama", "ollama"),
        ("install-llama-cpp", "llama-cpp"),
        ("llama.cpp", "llama-cpp"),
    ],
)
def test_a_provider_is_read_as_people_type_it(typed, backend):
    assert choices(NEMOCLAW_PROVIDER=typed) == [("backend", backend)]


def test_a_flag_beats_its_own_variable_and_a_blank_variable_is_unset():
    given = {"preset": "a", "model": "m", "express": False, "backend": None}
    variables = {"NEMOCLAW_SERVING_PRESET": "b", "NEMOCLAW_MODEL": "n", "NEMOCLAW_PROVIDER": "  "}

    assert choices(given, **variables) == [("preset", "a"), ("model", "m")]


def test_the_vllm_port_moves_vllm_alone():
    intent = read_intent({}, {"NEMOCLAW_VLLM_PORT": " 9000 "})

    assert (intent.port_for("vllm"), intent.port_for("ollama")) == (9000, None)


@pytest.mark.parametrize(
    ("typed", "tokens"), [("65536", 65536), ("65,536", 65536), (" 64K ", 64000), ("1m", 10**6)]
)
def test_a_context_is_read_as_people_type_it(typed, tokens):
    assert read_intent({"context": typed}, {}).context == tokens


@pytest.mark.parametrize(
    ("options", "variables", "named"),
    [
        ({"preset": " "}, {}, "--preset is empty"),
        ({"port": "80"}, {}, "--port"),
        ({"context": "1,5k"}, {}, "--context"),
        ({"context": "0"}, {}, "--context"),
        ({}, {"NEMOCLAW_VLLM_PORT": "8000x"}, "NEMOCLAW_VLLM_PORT"),
        ({}, {"NEMOCLAW_VLLM_EXTRA_ARGS_JSON": "--seed 1"}, "is not JSON"),
        ({}, {"NEMOCLAW_VLLM_EXTRA_ARGS_JSON": '["--seed", 1]'}, "list of strings"),
        ({}, {"NEMOCLAW_VLLM_EXTRA_ARGS_JSON": '["a\\u001bb"]'}, "control character"),
    ],
)
def test_a_value_that_cannot_be_meant_is_refused_by_name(options, variables, named):
    with pytest.raises(Refused, match=named):
        read_intent(options, variables)


def test_options_left_out_keep_their_saved_values():
    saved = read_intent({"preset": "a", "port": "9000", "gpu": "1"}, {})

    assert read_intent({}, {}).over(saved) == saved
    assert read_intent({"port": "9001"}, {}).over(saved).selects_like(saved)


def test_a_new_choice_replaces_the_saved_ones_instead_of_conflicting_with_them():
    saved = read_intent({"preset": "a", "port": "9000"}, {"NEMOCLAW_VLLM_EXTRA_ARGS_JSON": '["--seed", "1"]'})

    merged = read_intent({"model": "m"}, {}).over(saved)

    assert merged == read_intent({"model": "m", "port": "9000"}, {})
