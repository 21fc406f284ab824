"""Makes and validates a preset's plan on a fixture, so that no user is the first to find it invalid."""

from collections.abc import Iterator, Sequence

from nemoclaw.catalog.machines import Host
from nemoclaw.errors import NemoclawError
from nemoclaw.serving.contracts import Places, Problem, Registry, Site
from nemoclaw.serving.intent import Choice, Intent
from nemoclaw.serving.materialize import materialize
from nemoclaw.serving.resolver import matcher_for, resolve
from nemoclaw.serving.specs import Catalog, Preset

_PLACES = Places(data="/data", hub_cache="/hub")


def check_plan(
    catalog: Catalog, registry: Registry, preset: Preset, hosts: Sequence[Host]
) -> Iterator[Problem]:
    """A cluster's plan needs a qualified topology, which no fixture can supply."""
    spec = catalog.recipe_of(preset).spec
    if preset.spec.selection == "disabled" or spec.execution.topology_binding:
        return
    any_model = () if spec.model.id else (Choice("model", "example", "--model"),)
    intent = Intent((Choice("preset", preset.id, "--preset"), *any_model))
    surveys = (host.survey() for host in hosts)
    survey = next((it for it in surveys if matcher_for(it, intent, registry).match(preset).fits), None)
    if survey is None:
        yield Problem("spec.requirements", "fit no machine in fixtures/", "add one that they fit")
        return
    try:
        selection = resolve(catalog, survey, intent, registry)
        places = {node.id: _PLACES for node in survey.nodes}
        materialize(selection, Site(name="default", port=selection.adapter.default_port, places=places))
    except NemoclawError as error:
        words = f"gives {error.code} ({error.message})"
        yield Problem(
            "spec.plan", words, "correct the recipe, or the readings of the first machine that fits"
        )
