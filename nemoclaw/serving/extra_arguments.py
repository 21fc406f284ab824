"""Reads the operator's extra arguments as vLLM's parser would, and refuses those that would undo the plan."""

import re
from collections.abc import Iterator, Mapping, Sequence

from nemoclaw.errors import Refused

VARIABLE = "NEMOCLAW_VLLM_EXTRA_ARGS_JSON"

_SECRET_FLAGS = ("--api-key", "--hf-token")
_HUB_TOKEN = re.compile(r"hf_[A-Za-z0-9]{30}")
_FLAG = re.compile(r"--?[A-Za-z]")
_SYNONYMS = {
    "--device-memory-utilization": "--gpu-memory-utilization",
    "-O": "--optimization-level",
    "-ac": "--attention-config",
    "-asc": "--api-server-count",
    "-cc": "--compilation-config",
    "-dc": "--diffusion-config",
    "-dcp": "--decode-context-parallel-size",
    "-dp": "--data-parallel-size",
    "-dpa": "--data-parallel-address",
    "-dpb": "--data-parallel-backend",
    "-dpe": "--data-parallel-external-lb",
    "-dph": "--data-parallel-hybrid-lb",
    "-dpl": "--data-parallel-size-local",
    "-dpm": "--data-parallel-multi-port-external-lb",
    "-dpn": "--data-parallel-rank",
    "-dpp": "--data-parallel-rpc-port",
    "-dpr": "--data-parallel-start-rank",
    "-ep": "--enable-expert-parallel",
    "-h": "--help",
    "-n": "--nnodes",
    "-pcp": "--prefill-context-parallel-size",
    "-pp": "--pipeline-parallel-size",
    "-q": "--quantization",
    "-r": "--node-rank",
    "-sc": "--speculative-config",
    "-tp": "--tensor-parallel-size",
}
# Flags in their own right that also begin longer ones. The parser prefers an exact name to a prefix.
_WHOLE = {"--chat-template", "--kv-cache-dtype", "--quantization", "--reasoning-parser", "--tokenizer", "-dp"}
_TAKES_NO_VALUE = re.compile(r"--(no|enable|enforce|trust|disable(?!-access-log-for))-.*")
_TAKES_A_LIST = re.compile(r".*-(sizes|modules|domains|patterns|processors|params|layers|traces|cpus|nodes)")


def flag_of(token: str) -> str:
    """`--attention_config.backend=x` is `--attention-config`, and `-n2` is `-n`."""
    name = re.split(r"[=.\s]", token, maxsplit=1)[0].replace("_", "-")
    return name[:2] if name[:2] in _SYNONYMS else name


def means(token: str, flag: str) -> bool:
    """Whether vLLM could take this token for that flag, or for its opposite."""
    if not _FLAG.match(token):
        return False
    typed = flag_of(token)
    return any(name == typed if typed in _WHOLE else name.startswith(typed) for name in _spellings(flag))


def refuse_secrets(tokens: Sequence[str]) -> None:
    for token in tokens:
        if _HUB_TOKEN.search(token) or any(means(token, flag) for flag in _SECRET_FLAGS):
            raise Refused(
                "conflicting_intent",
                f"{VARIABLE} gives --api-key or a hub token, and any local user can read an argument.",
                "Remove it: the key is generated, and the download takes its token from HF_TOKEN.",
                {"rejectedConflicts": ["secrets", VARIABLE]},
            )


def check_extra_arguments(tokens: Sequence[str], singletons: Mapping[str, str], recipe_id: str) -> None:
    """`singletons` gives, for each flag that is settled already, the recipe field that settles it."""
    conflicts = [
        (flag_of(token), flag, field)
        for token in tokens
        for flag, field in singletons.items()
        if means(token, flag)
    ]
    if conflicts:
        typed, flag, field = conflicts[0]
        raise Refused(
            "conflicting_intent",
            f"{VARIABLE} gives {typed}, but the recipe {recipe_id} settles {flag} in {field}.",
            "Remove that argument, or choose a preset that serves the way you want.",
            {"rejectedConflicts": [*(f"{field} ({flag})" for _, flag, field in conflicts), VARIABLE]},
        )
    if position := next(_strays(tokens), None):
        raise Refused(
            "invalid_input",
            f"Item {position} of {VARIABLE} is neither a flag nor the value of one.",
            'Give each flag and each value as one string, as in ["--seed", "7"].',
        )


def _spellings(flag: str) -> set[str]:
    name = flag_of(flag)
    name = _SYNONYMS.get(name, name)
    stem = name.removeprefix("--").removeprefix("no-")
    verb, _, rest = stem.partition("-")
    stems = {f"enable-{rest}", f"disable-{rest}"} if verb in {"enable", "disable"} else {stem}
    names = {f"--{negation}{each}" for each in stems for negation in ("", "no-")}
    return names | {synonym for synonym, meaning in _SYNONYMS.items() if meaning in names}


def _strays(tokens: Sequence[str]) -> Iterator[int]:
    """Positions, not the tokens themselves: a stray word may be a pasted secret."""
    room = 0
    for position, token in enumerate(tokens, 1):
        if _FLAG.match(token) and " " not in token.partition("=")[0]:
            flag = flag_of(token)
            closed = "=" in token or _TAKES_NO_VALUE.fullmatch(flag)
            room = 0 if closed else len(tokens) if _TAKES_A_LIST.fullmatch(flag) else 1
        elif room and not token.startswith("--"):
            room -= 1
        else:
            yield position
