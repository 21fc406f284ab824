"""Turns a selection into a complete, validated plan: rules 17 and 18 of the resolver."""

from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Order, Site
from nemoclaw.serving.guarding import guarded
from nemoclaw.serving.plan import Plan
from nemoclaw.serving.resolver import Selection
from nemoclaw.serving.validation import validate_plan


def materialize(selection: Selection, site: Site) -> Plan:
    recipe, snapshot = selection.recipe, selection.matcher.snapshot
    if snapshot.intent.extra_arguments and not recipe.spec.serve.extra_arguments_allowed:
        raise Refused(
            "conflicting_intent",
            f"The recipe {recipe.id} takes no extra arguments, but NEMOCLAW_VLLM_EXTRA_ARGS_JSON gives some.",
            "Unset the variable, or choose another preset.",
            {"rejectedConflicts": ["spec.serve.extraArgumentsAllowed", "NEMOCLAW_VLLM_EXTRA_ARGS_JSON"]},
        )
    if recipe.spec.model.gated and not site.hub_access:
        raise Refused(
            "hub_token_needed",
            f"{selection.model} is gated, and there is no Hugging Face token here.",
            f"Accept its terms at https://huggingface.co/{selection.model}, then set HF_TOKEN.",
        )
    plan = selection.adapter.materialize(Order(recipe, selection.model, selection.bindings, snapshot, site))
    validate_plan(plan, selection.adapter, snapshot)
    return guarded(plan, snapshot.intent, site)
