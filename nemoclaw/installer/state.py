"""The state file: what a deployment is meant to be, and why. The machine says what is done."""

import time
from typing import Any, Literal

import msgspec

from nemoclaw.errors import Refused
from nemoclaw.installer.folders import Home, homes, write_private
from nemoclaw.records import MALFORMED, Record
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.plan import Plan
from nemoclaw.serving.sources import ReportSource, TopologySummary
from nemoclaw.serving.specs import Preset

STATE_SCHEMA_VERSION = 1


class Provenance(Record, frozen=True, kw_only=True):
    preset: str
    recipe: str
    recipe_digest: str
    backend: str
    model: str
    source: Literal["explicit", "automatic"]
    catalog_digest: str
    source_revision: str
    overrides: dict[str, Any]
    readiness_entities: tuple[str, ...]
    reports: tuple[ReportSource, ...]
    topology_qualifications: tuple[TopologySummary, ...]
    materializer: str
    lifecycle: str
    plan_schema: int
    plan_digest: str


class Installation(Record, frozen=True, kw_only=True):
    """One resolved plan, with all that is needed to judge and apply it without the catalog."""

    plan: Plan
    provenance: Provenance
    intent: Intent
    preset: Preset
    pins: dict[str, tuple[str, ...]] = {}  # the digests that were on offer for a name that can move
    smaller_preset: str | None = None  # to suggest if the model spills onto the CPU
    boot_unit: bool = False  # disclosed with this plan, so that `start` may write it again


class Deployment(Record, frozen=True, kw_only=True):
    schema_version: int
    current: Installation | None = None  # verified at least once
    pending: Installation | None = None  # consented to, and not verified yet
    previous: Installation | None = None
    stopped: bool = False

    @property
    def installations(self) -> list[Installation]:
        return [each for each in (self.pending, self.current, self.previous) if each]


class Applied(msgspec.Struct, frozen=True):
    installation: Installation
    degraded: str | None


class _Versioned(msgspec.Struct, rename="camel"):
    schema_version: int


EMPTY = Deployment(schema_version=STATE_SCHEMA_VERSION)


def load(home: Home) -> Deployment:
    try:
        content = home.state.read_bytes()
        version = msgspec.json.decode(content, type=_Versioned).schema_version
        if version > STATE_SCHEMA_VERSION:
            raise Refused(
                "state_too_new",
                f"{home.state} was written by a newer nemoclaw (schema {version}); it is left as it is.",
                "Install that nemoclaw again.",
            )
        deployment = msgspec.json.decode(content, type=Deployment)
        if any(each.plan.digest != each.provenance.plan_digest for each in deployment.installations):
            raise ValueError("a plan does not match its digest")
    except FileNotFoundError:
        return EMPTY
    except MALFORMED as error:
        raise Refused(
            "state_damaged",
            f"{home.state} is damaged: {error}.",
            "Run `nemoclaw uninstall`, which keeps that file and every download, then install again.",
        ) from error
    return deployment


def require(home: Home) -> Deployment:
    deployment = load(home)
    if not deployment.installations:
        raise not_installed(home)
    return deployment


def not_installed(home: Home) -> Refused:
    others = ", ".join(other.name for other in homes() if other.state.exists())
    return Refused(
        "not_installed",
        f"There is no deployment named {home.name}.",
        f"Name one with --name: {others}." if others else "Run `nemoclaw install`.",
    )


def require_current(home: Home) -> Installation:
    if current := require(home).current:
        return current
    raise Refused(
        "install_unfinished", f"The install of {home.name} was never finished.", "Run `nemoclaw resume`."
    )


def save(home: Home, deployment: Deployment) -> None:
    write_private(home.state, msgspec.json.format(msgspec.json.encode(deployment)) + b"\n")


def set_aside(home: Home) -> None:
    home.state.rename(home.path / f"state.damaged-{time.strftime('%Y%m%d-%H%M%S')}.json")


def saved_plans() -> list[Plan]:
    """Every deployment's running or wanted plan; one with a damaged state file is passed over."""
    plans: list[Plan] = []
    for home in homes():
        try:
            deployment = load(home)
        except Refused:
            continue
        plans += [each.plan for each in (deployment.current, deployment.pending) if each]
    return plans
