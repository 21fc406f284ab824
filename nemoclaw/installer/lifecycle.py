"""The verbs that change a deployment. Each takes the lock, and all but `stop` end in the one loop."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from nemoclaw.errors import Interrupted, Refused
from nemoclaw.installer import state
from nemoclaw.installer.applying import Transaction
from nemoclaw.installer.folders import Home
from nemoclaw.installer.lock import locked
from nemoclaw.installer.loop import Run
from nemoclaw.installer.node import connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.preflight import preflight
from nemoclaw.installer.proposal import Proposal
from nemoclaw.installer.state import Applied, Installation
from nemoclaw.installer.steps.step import Context
from nemoclaw.installer.surveying import engine_path_for, survey
from nemoclaw.readiness.gpus import gpus
from nemoclaw.serving import wording
from nemoclaw.serving.resolver import matcher_for, repair_for
from nemoclaw.serving.specs import Catalog
from nemoclaw.version import REVISION


def install(proposal: Proposal, run: Run) -> Applied:
    with locked(proposal.home):
        if state.load(proposal.home) != proposal.deployment:
            raise Refused(
                "deployment_busy",
                f"Another nemoclaw command changed the deployment {proposal.home.name} meanwhile.",
                "Run this one again.",
            )
        return Transaction(proposal.home, proposal.deployment, proposal.nodes, run).install(
            proposal.installation
        )


def resume(catalog: Catalog, home: Home, run: Run) -> Applied:
    with _transaction(home, run) as transaction:
        saved = transaction.deployment.installations[0]
        if (saved.provenance.source_revision, saved.provenance.catalog_digest) != (REVISION, catalog.digest):
            raise Refused(
                "revision_changed",
                f"The plan was saved by another build of nemoclaw ({saved.provenance.source_revision[:12]}).",
                "Run `nemoclaw install`: it keeps your choices and reuses every download.",
            )
        _judge(saved, transaction)
        return transaction.install(saved)


def start(home: Home, run: Run, unless_stopped: bool = False) -> Applied:
    with _transaction(home, run) as transaction:
        if unless_stopped and transaction.deployment.stopped:
            raise Interrupted("The deployment was stopped meanwhile, and stays so.")
        current = state.require_current(home)
        _judge(current, transaction)
        return transaction.bring_up(current)


def rollback(home: Home, run: Run) -> Applied:
    with _transaction(home, run) as transaction:
        deployment = transaction.deployment
        # After an unfinished swap, the plan to go back to is the one that was being replaced.
        interrupted = deployment.pending is not None and deployment.pending != deployment.previous
        target = deployment.current if interrupted else deployment.previous
        if target is None:
            raise Refused(
                "nothing_to_roll_back",
                f"The deployment {home.name} has no earlier plan.",
                "Use `nemoclaw install --preset ID` to change it, or `nemoclaw uninstall` to remove it.",
            )
        _judge(target, transaction)
        return transaction.install(target)


def stop(home: Home) -> None:
    with _transaction(home, Run(lambda _: None)) as transaction:
        transaction.stop()


def rotation_restarts(home: Home) -> bool:
    """Whether a new key costs an outage. Refused where there is no key."""
    plan = state.require_current(home).plan
    if plan.endpoint.key is None:
        raise Refused(
            "no_key",
            f"The deployment {home.name} has no key: its engine takes none.",
            "`nemoclaw install --listen 127.0.0.1` puts a guard that needs one in front of it.",
        )
    if plan.engine_key is None or state.load(home).stopped:
        return False
    # An engine that stayed loaded when the guard came holds the users' key of that time.
    context = Context(plan, home, {})
    return context.key(plan.engine_key) == context.key(plan.endpoint.key)


def rotate_key(home: Home, run: Run) -> Applied | None:
    """A stopped deployment gets its key and stays stopped."""
    with _transaction(home, run) as transaction:
        current = state.require_current(home)
        restart = rotation_restarts(home)
        if not transaction.deployment.stopped:
            _judge(current, transaction)
        return transaction.rotate_key(current, restart)


def require_idle(home: Home) -> None:
    """Says at once, before any probing or question, that another command is at work."""
    if home.path.exists():
        with locked(home):
            pass


@contextmanager
def _transaction(home: Home, run: Run) -> Iterator[Transaction]:
    require_idle(home)
    state.require(home)  # first without the lock, which would make the folder
    with locked(home):
        deployment = state.require(home)
        peers = dict.fromkeys(peer for each in deployment.installations for peer in each.intent.peers)
        yield Transaction(home, deployment, connect(tuple(peers)), run)


def _judge(saved: Installation, transaction: Transaction) -> None:
    """Nothing is reused from the day it was chosen: the machine is probed and the preset judged again."""
    home, plan = transaction.home, saved.plan
    engine_path = engine_path_for(saved.intent.engine_path, saved)
    surveyed = survey(connect(saved.intent.peers), home, transaction.deployment, engine_path)
    if plan.head.gpu and plan.head.gpu not in {gpu.uuid for gpu in gpus(surveyed.reports[plan.head.node])}:
        raise Refused(
            "gpu_not_found",
            f"The plan's GPU, {plan.head.gpu}, is no longer in this machine.",
            "Run `nemoclaw install` to plan for the GPUs that are.",
        )
    intent = replace(saved.intent, gpu=plan.head.gpu) if len(plan.nodes) == 1 else saved.intent
    seen = surveyed.survey
    if intent.peers:
        from nemoclaw.installer.qualifying import qualify_again

        seen = qualify_again(saved, seen, transaction.nodes)
    matcher = matcher_for(seen, intent)
    match = matcher.match(saved.preset)
    if not match.fits:
        raise Refused(
            "no_preset_fits",
            f"{saved.preset.id} no longer fits: it {wording.why_not(match, matcher)}.",
            repair_for(match, matcher) or "Mend that, or choose afresh with `nemoclaw install --upgrade`.",
        )
    steps = open_installation(saved, home, transaction.nodes, surveyed.reports).steps
    preflight(
        steps, matcher.snapshot, surveyed.held, checks=True, offline=transaction.run.offline
    ).require_clear()
