"""From an intent to a plan that is ready for consent: survey, resolve, materialize, preflight."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.errors import Failed, Inconclusive, Refused
from nemoclaw.installer import state, stock
from nemoclaw.installer.boot.managers import user_manager
from nemoclaw.installer.boot.unit import needs_watching
from nemoclaw.installer.downloads.locations import has_login
from nemoclaw.installer.folders import Home
from nemoclaw.installer.node import LocalNode, Node, connect
from nemoclaw.installer.opening import open_installation
from nemoclaw.installer.preflight import Preflight, preflight
from nemoclaw.installer.siting import require_whole_tls, with_ports
from nemoclaw.installer.state import Deployment, Installation, Provenance
from nemoclaw.installer.steps.step import Holding, Step
from nemoclaw.installer.surveying import engine_path_for, survey
from nemoclaw.readiness.report import Report
from nemoclaw.records import digest_of
from nemoclaw.serving import advice
from nemoclaw.serving.candidates import candidates
from nemoclaw.serving.contracts import Site
from nemoclaw.serving.guarding import shares_ports_with_the_engine
from nemoclaw.serving.intent import Intent
from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.plan import Plan
from nemoclaw.serving.resolver import Selection, resolve
from nemoclaw.serving.specs import Catalog, Preset
from nemoclaw.serving.survey import Survey, SurveyedNode
from nemoclaw.version import REVISION


class Request(Struct, frozen=True):
    home: Home
    intent: Intent
    upgrade: bool = False  # select afresh, even where a preset is installed
    checks: bool = True  # whether preflight has the steps ask the hub, the registries and the engines
    offline: bool = False  # whether a step that needs the internet is a problem


class Proposal(Struct, frozen=True):
    home: Home
    deployment: Deployment  # as it was when this was proposed
    nodes: Mapping[str, Node]
    selection: Selection
    installation: Installation
    steps: Sequence[Step]
    preflight: Preflight

    @property
    def replaces(self) -> Installation | None:
        current = self.deployment.current
        return current if current and current.plan.digest != self.installation.plan.digest else None

    @property
    def changes_nothing(self) -> bool:
        return self.deployment.current is not None and not self.replaces and not self.preflight.pending

    @property
    def reloads(self) -> bool:
        """Whether a change touches the engine, and not only its guard."""
        if not self.replaces:
            return False
        new = self.installation.plan
        # With the guard goes the only one who knew the users' key, if that was rotated.
        rekeyed = new.guard is None and any(step.occupies for step in self.preflight.pending)
        return rekeyed or self.replaces.plan.unguarded.digest != new.unguarded.digest

    @property
    def downloads_during_outage(self) -> bool:
        """Whether something can be fetched only once the plan being replaced has stopped."""
        if not self.replaces:
            return False
        from nemoclaw.installer.loop import beside

        pending = self.preflight.pending
        ahead = beside(self.steps, open_installation(self.replaces, self.home, self.nodes).steps)
        return any(any(needs.downloads.values()) for step, needs in pending.items() if step not in ahead)


def propose(catalog: Catalog, request: Request) -> Proposal:
    deployment = state.load(request.home)
    saved = deployment.pending or deployment.current
    intent = request.intent.over(saved.intent if saved else Intent())
    require_whole_tls(intent)
    if saved and not saved.plan.unguarded.head.services and not intent.listen and not request.intent.port:
        intent = replace(intent, port=None)  # it was the guard's; a daemon that is not ours keeps its own
    if (
        intent.peers
        and not request.intent.peers
        and request.intent.choices
        and not _clustered(catalog, intent)
    ):
        intent = replace(intent, peers=())  # a new choice that only one host can serve ends the cluster
    afresh = request.upgrade or saved is None or not intent.selects_like(saved.intent)
    if afresh and intent.express and not intent.peers and _clustered(catalog, intent):
        return _with_neighbour(catalog, request, deployment, intent)
    return _propose(catalog, request, deployment, intent)


def _clustered(catalog: Catalog, intent: Intent) -> bool:
    return any(catalog.recipe_of(it).spec.execution.node_count > 1 for it in candidates(catalog, intent))


def _with_neighbour(catalog: Catalog, request: Request, deployment: Deployment, intent: Intent) -> Proposal:
    """A peer that nobody named may be passed over, but not in silence."""
    from nemoclaw.installer.discovery import trusted_neighbour

    if not (peer := trusted_neighbour()):
        return _propose(catalog, request, deployment, intent)
    try:
        proposal = _propose(catalog, request, deployment, replace(intent, peers=(peer,)))
        notice = f"--express found a trusted Station at {peer}. To use this one alone, name its --preset."
    except (Refused, Inconclusive, Failed) as error:
        proposal = _propose(catalog, request, deployment, intent)
        notice = f"The trusted machine at {peer} is not used. {error.message} {error.hint}"
    found = proposal.preflight
    return replace(proposal, preflight=replace(found, notices=(*found.notices, notice)))


def _propose(catalog: Catalog, request: Request, deployment: Deployment, intent: Intent) -> Proposal:
    home, saved = request.home, deployment.pending or deployment.current
    sticky = None if request.upgrade else saved
    nodes = connect(intent.peers)
    surveyed = survey(nodes, home, deployment, engine_path_for(intent.engine_path, sticky))
    seen = surveyed.survey
    if intent.peers:
        from nemoclaw.installer.qualifying import qualify

        seen = qualify(seen, nodes, intent)
    selection = resolve(catalog, seen, intent, kept=_kept_preset(catalog, sticky, intent))
    site = _site(selection, home, nodes, surveyed.held, saved, sticky)
    installation = _installation(
        catalog, selection, materialize(selection, site), sticky.pins if sticky else {}
    )
    steps = open_installation(installation, home, nodes, surveyed.reports).steps
    found = preflight(steps, selection.matcher.snapshot, surveyed.held, request.checks, request.offline)
    if overflow := installation.plan.about.overflow:
        too_small = Refused("gpu_too_small", overflow, "Choose a smaller model; see `nemoclaw presets`.")
        found = replace(found, problems=(*found.problems, too_small))
    installation = replace(installation, pins=installation.pins | found.pins)
    return Proposal(home, deployment, nodes, selection, installation, steps, found)


def what_if(catalog: Catalog, request: Request, reports: Sequence[Report]) -> tuple[Selection, Plan]:
    """The plan for machines known only by saved reports, judged as of their own time. It has no proposal."""
    nodes = tuple(
        SurveyedNode(f"report-{number}", report, group="head" if number == 1 else "workers")
        for number, report in enumerate(reports, 1)
    )
    intent = request.intent.over(Intent())
    require_whole_tls(intent)
    selection = resolve(catalog, Survey(nodes), intent)
    port = intent.port_for(selection.adapter.backend) or selection.adapter.default_port
    site = Site(
        name=request.home.name,
        port=port + shares_ports_with_the_engine(intent.listen),
        guard_port=port,
        places={node.id: LocalNode().places() for node in nodes},
    )
    return selection, materialize(selection, site)


def _kept_preset(catalog: Catalog, saved: Installation | None, intent: Intent) -> Preset | None:
    """Unless something asks for a new choice, the model stays what it is."""
    if saved is None or not intent.selects_like(saved.intent):
        return None
    preset = catalog.presets.get(saved.provenance.preset)
    enabled = preset and preset.spec.selection != "disabled"
    if preset and enabled and catalog.recipe_of(preset).spec.model.id in {saved.provenance.model, None}:
        return preset
    raise Refused(
        "preset_changed",
        f"This nemoclaw no longer serves {saved.provenance.model} as {saved.provenance.preset}.",
        "Run `nemoclaw start` to keep what you have, or `nemoclaw install --upgrade` to choose afresh.",
    )


def _site(
    selection: Selection,
    home: Home,
    nodes: Mapping[str, Node],
    held: Mapping[str, Holding],
    saved: Installation | None,
    sticky: Installation | None,
) -> Site:
    head, adapter = next(iter(nodes.values())), selection.adapter
    places = {name: node.places() for name, node in nodes.items()}
    plans = [plan for plan in state.saved_plans() if plan.head.services]
    reserved = {service.port for plan in plans if plan.name != home.name for service in plan.head.services}
    ours = held.get(head.id, Holding()).ports
    intent = selection.matcher.snapshot.intent
    site = Site(
        name=home.name,
        port=adapter.default_port,
        places=places,
        hub_access=not selection.recipe.spec.model.gated or _hub_access(selection, places[head.id].hub_cache),
        installed=sticky.plan if sticky else None,
        imported=stock.held(),
        our_engines=frozenset(plan.engine_url for plan in plans if plan.unguarded.head.services),
    )
    asked = intent.port_for(adapter.backend)
    return with_ports(site, intent, asked, saved.plan if saved else None, head, ours, reserved)


def _hub_access(selection: Selection, cache: str) -> bool:
    return Path(cache, f"models--{selection.model.replace('/', '--')}").exists() or has_login()


def _installation(
    catalog: Catalog, selection: Selection, plan: Plan, pins: dict[str, tuple[str, ...]]
) -> Installation:
    report, execution = selection.report, selection.recipe.spec.execution
    verdicts = selection.matcher.match(selection.preset).verdicts
    provenance = Provenance(
        preset=selection.preset.id,
        recipe=selection.recipe.id,
        recipe_digest=digest_of(selection.recipe),
        backend=selection.adapter.backend,
        model=selection.model,
        source=selection.source,
        catalog_digest=catalog.digest,
        source_revision=REVISION,
        overrides=report.selected.overrides if report.selected else {},
        readiness_entities=tuple(sorted({verdict.entity.id for verdict in verdicts if verdict.entity})),
        reports=report.snapshot.sources.readiness_reports,
        topology_qualifications=report.snapshot.topology_qualifications,
        materializer=execution.materializer_ref,
        lifecycle=execution.lifecycle_ref,
        plan_schema=plan.schema_version,
        plan_digest=plan.digest,
    )
    return Installation(
        plan=plan,
        provenance=provenance,
        intent=selection.matcher.snapshot.intent,
        preset=selection.preset,
        pins=pins,
        boot_unit=needs_watching(plan) and user_manager() is not None,
        smaller_preset=advice.smaller_preset(catalog, selection) if plan.endpoint.on_gpu else None,
    )
