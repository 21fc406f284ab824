"""Applies a saved plan as a transaction: the new one ends verified, or the old one is back."""

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from nemoclaw.errors import Failed, NemoclawError
from nemoclaw.installer import state
from nemoclaw.installer.adapters.adapter import LifecycleAdapter
from nemoclaw.installer.events import Event
from nemoclaw.installer.folders import Home, write_private
from nemoclaw.installer.hangs import telling_of_a_hang
from nemoclaw.installer.loop import Run, beside, converge, release
from nemoclaw.installer.node import Node
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.state import Applied, Deployment, Installation
from nemoclaw.installer.steps.step import Context, Step
from nemoclaw.installer.verifier import Verify, require_refusal
from nemoclaw.serving.plan import API_KEY, Plan


class Transaction:
    """Changes one deployment. The caller holds its lock."""

    def __init__(self, home: Home, deployment: Deployment, nodes: Mapping[str, Node], run: Run) -> None:
        self.home, self.deployment, self.nodes, self.run = home, deployment, nodes, run

    def install(self, new: Installation) -> Applied:
        old = self.deployment.current
        if old and (old.plan.digest, old.pins) == (new.plan.digest, new.pins):
            self.abandon_pending()
            self._save(current=new)
            return self.bring_up(new)
        if self.deployment.pending:
            self._release(
                self._steps(self.deployment.pending), keeping=[*self._steps(new), *self._steps(old)]
            )
        if old:
            self._leave_the_engine_its_key(old.plan, new.plan)
        self._save(pending=new)
        adapter = self._prepared(new)
        ahead = beside(adapter.steps, self._steps(old)) if old else []
        try:
            converge(ahead, self.run)
        except NemoclawError as error:
            raise _resumable(error) from error
        try:
            self._release(self._steps(old), keeping=adapter.steps)
            degraded = _serve(adapter, self.run, already=ahead)
        except NemoclawError as error:
            self._release(adapter.steps, keeping=self._steps(old))
            if old:
                raise self._roll_back(old, error) from error
            raise _resumable(error) from error
        self._save(current=new, pending=None, previous=old, stopped=False)
        return Applied(new, degraded)

    def bring_up(self, installation: Installation) -> Applied:
        """Makes the current installation serve, leaving alone whatever of it already does."""
        adapter = self._prepared(installation)
        self._release(self._steps(self.deployment.pending), keeping=adapter.steps)
        self._save(stopped=False)
        try:
            with telling_of_a_hang(self.run, adapter.steps) as run:
                return Applied(installation, _serve(adapter, run))
        except NemoclawError:
            if adapter.useless_in_part() and any(adapter.engine_deaths().values()):
                self._release(adapter.steps)
            raise

    def rotate_key(self, installation: Installation, restart: bool) -> Applied | None:
        adapter = self._prepared(installation)
        context, handle = adapter.context, str(installation.plan.endpoint.key)
        old = str(context.key(handle))
        if restart:  # first, so that no kill leaves an engine running with a key that is in no file
            self._release(adapter.steps)
        left_with_the_engine = self.home.run / API_KEY
        if left_with_the_engine.exists() and left_with_the_engine.read_text() == old:
            write_private(left_with_the_engine, new_key())
        write_private(context.key_file(handle), new_key())
        if self.deployment.stopped:
            return None
        try:
            applied = self.bring_up(installation)
        except NemoclawError as error:
            raise Failed(error.code, f"The key is replaced, but: {error.message}", error.hint) from error
        require_refusal(context, old, timeout=60)
        return applied

    def abandon_pending(self) -> None:
        self._release(self._steps(self.deployment.pending), keeping=self._steps(self.deployment.current))
        self._save(pending=None)

    def stop(self) -> None:
        self._save(stopped=True)
        left = release(self._steps(self.deployment.pending)) | release(self._steps(self.deployment.current))
        if left:
            why = " ".join(error.message for error in left.values())
            raise Failed(
                "stop_unfinished",
                f"It is stopped, except perhaps on {' and '.join(left)}. {why}",
                "Once that is mended, run `nemoclaw stop` again.",
            )

    def _release(self, steps: Sequence[Step], keeping: Sequence[Step] = ()) -> None:
        for node, error in release(steps, keeping).items():
            left = f"A container may be left on {node}, until `nemoclaw uninstall` can remove it."
            self.run.emit(Event("notice", message=f"{error.message} {left}"))

    def _roll_back(self, old: Installation, error: NemoclawError) -> Failed:
        self._save(pending=None)
        preset = old.provenance.preset
        outcome = f"{preset} is as it was: stopped."
        if not self.deployment.stopped:
            self.run.emit(Event("notice", message=f"That failed; bringing {preset} back."))
            try:
                self.bring_up(old)
                outcome = f"{preset} is back and verified."
            except NemoclawError as second:
                outcome = f"Bringing {preset} back failed too: {second.message}"
        hint = error.hint.replace("`nemoclaw resume`", "that install again")  # no plan is left to resume
        return Failed(
            error.code, f"{error.message} {outcome}", hint, error.details | {"rolledBackTo": preset}
        )

    def _leave_the_engine_its_key(self, old: Plan, new: Plan) -> None:
        """A new guard takes over the users' key file; an engine that is to stay loaded holds that key too."""
        if new.engine_key and new.guard and not old.guard and new.unguarded.digest == old.digest:
            held = Context(old, self.home, {}).key_file(new.engine_key)
            if held.exists():
                write_private(Context(new, self.home, {}).key_file(new.engine_key), held.read_bytes())

    def _prepared(self, installation: Installation) -> LifecycleAdapter:
        adapter = open_installation(installation, self.home, self.nodes)
        for handle in installation.plan.secret_handles:
            if not (path := adapter.context.key_file(handle)).exists() or not path.read_bytes().strip():
                write_private(path, new_key())
        return adapter

    def _steps(self, installation: Installation | None) -> list[Step]:
        return open_installation(installation, self.home, self.nodes).steps if installation else []

    def _save(self, **changes: object) -> None:
        changed = replace(self.deployment, **changes)
        if changed != self.deployment:
            state.save(self.home, changed)
            self.deployment = changed


def _serve(adapter: LifecycleAdapter, run: Run, already: Sequence[Step] = ()) -> str | None:
    verify = Verify(adapter)
    converge([*(step for step in adapter.steps if step not in already), verify], run)
    for step in adapter.steps:
        step.settle()
    return verify.degraded


def _resumable(error: NemoclawError) -> Failed:
    """Past consent nothing is a refusal, and the saved plan is there to be finished."""
    says_how = "`nemoclaw resume`" in error.hint or "`nemoclaw install" in error.hint
    hint = error.hint if says_how else f"{error.hint} `nemoclaw resume` then goes on from here."
    return Failed(error.code, error.message, hint, error.details)


def new_key() -> bytes:
    return os.urandom(32).hex().encode()
