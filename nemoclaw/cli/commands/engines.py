"""`nemoclaw engines`."""

from collections.abc import Iterator

from nemoclaw.cli import screen
from nemoclaw.cli.session import Session, command_of, engine_path_option
from nemoclaw.installer.engines import Engine, find_engines, with_archive_hashed
from nemoclaw.installer.surveying import survey_here
from nemoclaw.readiness.report import State

_NAMES = {"ollama": "Ollama", "vllm": "vLLM", "llama-cpp": "llama.cpp", "ninfer": "NInfer"}


@engine_path_option
def engines(session: Session, engine_path: str | None) -> int:
    """List the engines on this machine, and what each can do. Starts none of them.

    Exits 2 if the one at --engine-path cannot be used.
    """
    report = survey_here(engine_path).nodes[0].report
    found = [with_archive_hashed(engine, report) for engine in find_engines(report, session.catalog)]
    if session.json:
        screen.print_json({"engines": found})
    else:
        for engine in found:
            screen.say(title(engine), "bold" if engine.state is State.PRESENT else "dim")
            screen.rows(_rows(engine))
            screen.say()
    brought = str(report.value("host.ninfer.location"))
    return 2 if engine_path and any(it.problem for it in found if it.location == brought) else 0


def title(engine: Engine) -> str:
    if engine.state is not State.PRESENT:
        return f"{_NAMES[engine.backend]}: {'not found' if engine.state is State.ABSENT else 'unknown'}"
    name = " ".join(filter(None, [_NAMES[engine.backend], engine.version]))
    channel = engine.channel and engine.channel.capitalize()
    return " · ".join(
        filter(None, [name, engine.cuda_architecture, channel, f"{engine.source} {engine.location}"])
    )


def _rows(engine: Engine) -> Iterator[tuple[str, str]]:
    if engine.state is State.PRESENT:
        states = engine.formats | engine.routes | engine.features
        for label, state in (("Has", State.PRESENT), ("Lacks", State.ABSENT), ("Unknown", State.UNKNOWN)):
            if names := [name for name in states if states[name] is state]:
                yield label, ", ".join(names)
    if engine.problem:
        yield "Problem", engine.problem


command = command_of(engines)
