"""Reads the operator's intent from flags and variables. A flag beats its own variable."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

from nemoclaw.cli.completing import preset_ids
from nemoclaw.cli.peers import peer_option, read_peers
from nemoclaw.cli.session import Command, engine_path_option
from nemoclaw.errors import Refused
from nemoclaw.serving.intent import OFF, Choice, Intent

_OPTIONS = (
    click.option(
        "--preset", metavar="ID", shell_complete=preset_ids, help="Serve this preset; see `nemoclaw presets`."
    ),
    click.option("--backend", metavar="NAME", help="Choose among one engine's presets."),
    click.option(
        "--model", metavar="NAME", help="Serve this model: a hub id, a short name or an Ollama tag."
    ),
    click.option("--express", is_flag=True, help="Take the platform's express default."),
    click.option("--station-deepseek", is_flag=True, help="Serve DeepSeek V4 Flash on a DGX Station."),
    click.option(
        "--agent",
        is_flag=False,
        flag_value="coding",
        metavar="[NAME]",
        help="It is for a coding agent: needs tool calls and 64k of context.",
    ),
    click.option("--context", metavar="TOKENS", help="The least context, such as 32k."),
    click.option("--gpu", metavar="INDEX|UUID", help="Serve from this GPU."),
    peer_option,
    click.option("--port", metavar="PORT", help="Serve on this port."),
    click.option(
        "--listen",
        metavar="ADDRESS",
        help="Serve other machines, through a guard that needs the key; 0.0.0.0 is every address, off none.",
    ),
    click.option("--tls-certificate", metavar="FILE", help="The guard's certificate chain as PEM, or off."),
    click.option("--tls-key", metavar="FILE", help="That certificate's private key."),
    engine_path_option,
)
_EXTRA_ARGUMENTS = "NEMOCLAW_VLLM_EXTRA_ARGS_JSON"
# A variable that names a model or a recipe also says whose it is.
_MODEL_VARIABLES = {"NEMOCLAW_VLLM_MODEL": "vllm", "NEMOCLAW_MODEL": "ollama"}


def intent_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def read_intent(options: Mapping[str, object], environment: Mapping[str, str]) -> Intent:
    flags = {name: _flag(name, value) for name, value in options.items() if isinstance(value, str | int)}
    variables = {name: value.strip() for name, value in environment.items() if value.strip()}
    vllm_port = None if "port" in flags else variables.get("NEMOCLAW_VLLM_PORT")
    return Intent(
        choices=tuple(_choices(flags, variables)),
        extra_arguments=_extra_arguments(variables.get(_EXTRA_ARGUMENTS, "[]")),
        agent=flags["agent"].lower() if "agent" in flags else None,
        context=_tokens(flags["context"]) if "context" in flags else None,
        gpu=flags.get("gpu"),
        peers=read_peers(options.get("peer"), environment),
        port=_port("--port", flags["port"]) if "port" in flags else None,
        engine_path=flags.get("engine_path"),
        backend_ports={"vllm": _port("NEMOCLAW_VLLM_PORT", vllm_port)} if vllm_port else {},
        listen=_address(flags["listen"]) if "listen" in flags else None,
        tls_certificate=_pem(flags["tls_certificate"]) if "tls_certificate" in flags else None,
        tls_key=_pem(flags["tls_key"]) if "tls_key" in flags else None,
    )


def _flag(name: str, value: str | int) -> str:
    text, flag = str(value).strip(), f"--{name.replace('_', '-')}"
    if re.search("[\0-\x1f\ud800-\udfff]", text):
        raise _invalid(f"{flag} holds a control character, or bytes that are not UTF-8.", "Type it again.")
    if text:
        return text
    # Usually an unset shell variable; choosing automatically instead would replace what was meant.
    raise _invalid(f"{flag} is empty.", "Give it a value, or leave it out.")


def _choices(flags: Mapping[str, str], variables: Mapping[str, str]) -> Iterator[Choice]:
    def given(flag: str, variable: str) -> Iterator[tuple[str, str]]:
        if flag in flags:
            yield flags[flag], f"--{flag}"
        elif variable in variables:
            yield variables[variable], variable

    for value, source in given("preset", "NEMOCLAW_SERVING_PRESET"):
        yield Choice("preset", value, source)
    for value, source in given("backend", "NEMOCLAW_PROVIDER"):
        yield Choice("backend", _backend(value), source)
    if "model" in flags:
        yield Choice("model", flags["model"], "--model")
    else:
        for variable in [name for name in _MODEL_VARIABLES if name in variables]:
            yield Choice("backend", _MODEL_VARIABLES[variable], variable)
            yield Choice("model", variables[variable], variable)
    if recipe := variables.get("NEMOCLAW_LLAMACPP_RECIPE"):
        yield Choice("backend", "llama-cpp", "NEMOCLAW_LLAMACPP_RECIPE")
        yield Choice("recipe", recipe, "NEMOCLAW_LLAMACPP_RECIPE")
    if "engine_path" in flags:  # or another engine would be installed in silence
        yield Choice("backend", "ninfer", "--engine-path")
    for alias in ("express", "station-deepseek"):
        if flags.get(alias.replace("-", "_")) == "True":
            yield Choice("alias", alias, f"--{alias}")


def _backend(provider: str) -> str:
    """install-vllm, vLLM and llama.cpp name backends as well as their ids do."""
    name = re.sub(r"^(install|start)-(windows-)?", "", provider.lower())
    return re.sub(r"^llama[._ ]?cpp$", "llama-cpp", name)


def _extra_arguments(text: str) -> tuple[str, ...]:
    hint = """Give a JSON list of one token each, such as ["--seed", "1"]."""
    try:
        tokens = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(f"{_EXTRA_ARGUMENTS} is not JSON: {error}.", hint) from error
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise _invalid(f"{_EXTRA_ARGUMENTS} is not a list of strings.", hint)
    if not all(token.strip() and token.strip().isprintable() for token in tokens):
        raise _invalid(f"{_EXTRA_ARGUMENTS} holds an empty token or a control character.", hint)
    return tuple(token.strip() for token in tokens)


def _port(source: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or not 1024 <= int(text) <= 65535:
        raise _invalid(f"{source} is {text!r}, which is no port.", "Give a number from 1024 to 65535.")
    return int(text)


def _address(text: str) -> str:
    from nemoclaw.installer.guard import check_address

    return {OFF: OFF, "localhost": "127.0.0.1"}.get(text.lower()) or str(check_address(text))


def _pem(text: str) -> str:
    # Links stay links: certbot renews a certificate by moving one.
    return OFF if text.lower() == OFF else str(Path(os.path.expanduser(text)).absolute())  # noqa: PTH111


def _tokens(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,8}|[1-9][0-9]{0,2}(?:[,_ ][0-9]{3})+) ?([km]?)", text.lower())
    if not match:
        raise _invalid(
            f"--context is {text!r}, which is no count of tokens.", "Give one such as 32768 or 32k."
        )
    return int(re.sub(r"\D", "", match[1])) * {"": 1, "k": 1000, "m": 1_000_000}[match[2]]


def _invalid(message: str, hint: str) -> Refused:
    return Refused("invalid_input", message, hint)
