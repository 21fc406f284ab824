"""Whether each deployment really answers. It takes no lock and changes nothing."""

from typing import Literal

import msgspec

from nemoclaw.errors import NemoclawError
from nemoclaw.installer import state
from nemoclaw.installer.boot.unit import boot_notices
from nemoclaw.installer.folders import Home, homes
from nemoclaw.installer.node import connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.parallel import side_by_side
from nemoclaw.installer.state import Applied, Deployment, Installation, Provenance
from nemoclaw.installer.steps.step import Context
from nemoclaw.installer.verifier import verify
from nemoclaw.records import digest_of
from nemoclaw.serving.plan import THIS_MACHINE
from nemoclaw.serving.specs import Catalog

_PATIENCE_SECONDS = 20
State = Literal[
    "serving", "idle", "degraded", "busy", "unhealthy", "down", "stopped", "unfinished", "damaged"
]


class Access(msgspec.Struct, frozen=True, rename="camel"):
    url: str | None
    model: str | None
    key_file: str | None
    context_tokens: int | None = None
    certificate: str | None = None  # to verify the guard against
    reach: str | None = None  # who can get to it


class Rank(msgspec.Struct, frozen=True):
    node: str
    running: bool
    message: str | None = None


class Status(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    preset: str | None
    state: State
    healthy: bool
    endpoint: Access
    message: str | None = None  # what is wrong
    hint: str | None = None
    notices: tuple[str, ...] = ()
    reason: str | None = None  # why this preset was chosen
    selection: Provenance | None = None
    ranks: tuple[Rank, ...] = ()  # of a cluster, head first


def statuses(only: Home | None, deep: bool) -> list[Status]:
    found = [home for home in ([only] if only else homes()) if home.state.exists() or half_removed(home)]
    return side_by_side(lambda home: status_of(home, deep), found)


def half_removed(home: Home) -> bool:
    """Whether an uninstall had to leave something that may be running."""
    if home.state.exists() or not home.claims.exists():
        return False
    from nemoclaw.installer.ledger import claims_of

    try:
        return any(not claim.download for claim in claims_of(home))
    except NemoclawError:
        return True  # `uninstall` says what is wrong


def status_of(home: Home, deep: bool = False) -> Status:
    if half_removed(home):
        message, hint = (
            "The uninstall has not finished; an engine may still run.",
            "Run `nemoclaw uninstall`.",
        )
        return Status(home.name, None, "unfinished", False, Access(None, None, None), message, hint)
    try:
        deployment = state.require(home)
    except NemoclawError as error:
        return Status(home.name, None, "damaged", False, Access(None, None, None), error.message, error.hint)
    try:
        status = _examine(home, deployment, deep)
    except NemoclawError as error:  # one deployment's trouble must not hide the others
        installation = deployment.current or deployment.installations[0]
        status = _status(home, installation, "unhealthy", error.message, error.hint)
    if not (deployment.current and deployment.pending):
        return status
    change = f"A change to {deployment.pending.provenance.preset} is under way or was interrupted."
    way_on = "Unless an install is running, `nemoclaw resume` finishes it and `nemoclaw rollback` drops it."
    if status.state == "down":
        return msgspec.structs.replace(status, message=change, hint=way_on)
    return msgspec.structs.replace(status, notices=(*status.notices, f"{change} {way_on}"))


def status_after(home: Home, applied: Applied) -> Status:
    """From the verification that has just ended, which need not be made twice."""
    return _served(home, applied.installation, applied.degraded)


def with_upgrade_notice(status: Status, catalog: Catalog) -> Status:
    running = status.selection
    preset = running and catalog.presets.get(running.preset)
    if not running or not preset or preset.spec.selection == "disabled":
        return status
    recipe = catalog.recipe_of(preset)
    if digest_of(recipe) == running.recipe_digest:
        return status
    command = (
        "nemoclaw install" if recipe.spec.model.id in {running.model, None} else "nemoclaw install --upgrade"
    )
    notice = f"This nemoclaw has a newer recipe for {preset.id}, {recipe.id}; `{command}` shows what changes."
    return msgspec.structs.replace(status, notices=(*status.notices, notice))


def _examine(home: Home, deployment: Deployment, deep: bool) -> Status:
    installation = deployment.current
    if installation is None:
        message = "The install has not finished."
        return _status(home, deployment.installations[0], "unfinished", message, "Run `nemoclaw resume`.")
    if deployment.stopped:
        if not deployment.pending and None in open_installation(installation, home, {}).deaths().values():
            return _status(
                home,
                installation,
                "unhealthy",
                "It runs, though it was told to stop.",
                "Run `nemoclaw stop`.",
            )
        return _status(home, installation, "stopped", None, "Run `nemoclaw start`.")
    if installation.intent.peers:
        return _examine_cluster(home, installation, deep)
    return _ask(home, installation, deep)


def _examine_cluster(home: Home, installation: Installation, deep: bool) -> Status:
    """The ranks come first: a head that has lost one says that it is healthy, and never answers."""
    deaths = open_installation(installation, home, {}).engine_deaths()
    lost = {service.node.id: death for service, death in deaths.items() if death}
    if lost:
        first = next(iter(lost.values()))
        hint = "Run `nemoclaw start`, which starts every rank afresh."
        verdict: State = "down" if all(deaths.values()) else "unhealthy"
        message = " ".join(death.message for death in lost.values())
        status = _status(
            home, installation, verdict, message, hint if first.code == "engine_died" else first.hint
        )
    else:
        status = _ask(home, installation, deep)
    names = (node.node for node in installation.plan.nodes)
    ranks = tuple(Rank(it, it not in lost, lost[it].message if it in lost else None) for it in names)
    return msgspec.structs.replace(status, ranks=ranks)


def _ask(home: Home, installation: Installation, deep: bool) -> Status:
    adapter = None
    try:
        adapter = open_installation(installation, home, connect(installation.intent.peers))
        if not deep and adapter.idle() and not any(adapter.deaths().values()):
            return _status(home, installation, "idle")
        limit = installation.plan.endpoint.load_seconds
        return _served(home, installation, verify(adapter, limit if deep else min(limit, _PATIENCE_SECONDS)))
    except NemoclawError as error:
        if error.code == "engine_silent" and adapter and adapter.busy():
            message = "The engine is working, but had no turn for our request."
            return _status(home, installation, "busy", message, "Wait, or use `nemoclaw status --deep`.")
        if error.code == "docker_unreachable":  # neither `stop` nor `start` could work
            return _status(home, installation, "down", error.message, error.hint)
        down = error.code in {"engine_died", "engine_unreachable"}
        hint = "Run `nemoclaw start`." if down else "Run `nemoclaw stop`, then `nemoclaw start`."
        hint = error.hint if error.code in {"tls_invalid", "key_missing"} else hint
        return _status(home, installation, "down" if down else "unhealthy", error.message, hint)


def _served(home: Home, installation: Installation, degraded: str | None) -> Status:
    if degraded is None:
        return _status(home, installation, "serving")
    smaller = installation.smaller_preset
    instead = f", or run `nemoclaw install --preset {smaller}`, which would fit" if smaller else ""
    hint = f"Free the GPU and run `nemoclaw stop`, then `nemoclaw start`{instead}."
    return _status(home, installation, "degraded", degraded, hint)


def _status(
    home: Home,
    installation: Installation,
    verdict: State,
    message: str | None = None,
    hint: str | None = None,
) -> Status:
    endpoint = installation.plan.endpoint
    key_file = str(Context(installation.plan, home, {}).key_file(endpoint.key)) if endpoint.key else None
    reach, notices = _reach(home, installation)
    return Status(
        name=home.name,
        preset=installation.provenance.preset,
        state=verdict,
        healthy=verdict in {"serving", "idle"},
        endpoint=Access(
            endpoint.url,
            endpoint.model,
            key_file,
            endpoint.context_tokens,
            endpoint.certificate,
            reach,
        ),
        message=message,
        hint=hint,
        notices=(
            *notices,
            *(() if verdict in {"stopped", "unfinished"} else boot_notices(home, installation.plan)),
        ),
        reason=_reason(installation),
        selection=installation.provenance,
    )


def _reach(home: Home, installation: Installation) -> tuple[str, tuple[str, ...]]:
    """An engine that is not ours may have been restarted on another address since the install."""
    plan = installation.plan
    ours = plan.unguarded.head.services
    engine = None if ours else open_installation(installation, home, connect(())).reach()
    if plan.guard is None:
        return engine or plan.about.reach, ()
    past = f"The engine at {plan.engine_url} can be used past the guard, with no key, from {engine}."
    return plan.about.reach, () if engine in {None, THIS_MACHINE} else (past,)


def _reason(installation: Installation) -> str:
    sources = " and ".join(dict.fromkeys(choice.source for choice in installation.intent.choices))
    if installation.provenance.source == "explicit":
        return f"chosen with {sources}"
    return "the highest that fitted this machine" + (f", given {sources}" if sources else "")
