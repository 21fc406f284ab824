"""A small valid catalog folder, and a registry with adapters of its own, for tests to break one thing in."""

import copy

import pytest
import yaml
from msgspec import Struct
from msgspec.structs import replace

from nemoclaw.catalog.compiler import compile_catalog
from nemoclaw.errors import Refused
from nemoclaw.serving.contracts import Problem, Registry, Topology
from nemoclaw.serving.facts import FACTS
from nemoclaw.serving.materializers import containers, ollama
from nemoclaw.serving.plan import About, Container, Image, NodePlan

API = "nemoclaw.nvidia.com/managed-inference/v1"
RECIPE_FILE, PRESET_FILE = "recipes/demo/recipe.yaml", "presets/demo/preset.yaml"
FREE_MEMORY = "cluster.nodeGroups.memory.minAvailableBytes"
REMOVED = object()


class Pair(Struct):
    rails: list[str]


def _needs_an_image(recipe):
    if not recipe.spec.runtime.image:
        yield Problem("spec.runtime.image", "is missing", "pin one")


def _plan(order):
    """It runs the recipe's image, on the host's network if the recipe's environment says so."""
    spec, node = order.recipe.spec, order.snapshot.controller.id
    network = spec.serve.environment.get("NETWORK", "bridge")
    service = Container(name="demo", image=spec.runtime.image, command=(), network=network)
    head = NodePlan(node, "head", (Image(spec.runtime.image, 1),), (service,))
    return containers.plan(order, [head], About("demo"))


_SINGLE = replace(
    ollama.ADAPTER,
    materialize=_plan,
    id="demo.one/v1",
    backend="demo",
    check_recipe=_needs_an_image,
    bindings={"eager": "boolean"},
)
_ADAPTERS = (_SINGLE, replace(_SINGLE, id="demo.pair/v1", topology="demo.pair"), ollama.ADAPTER)
REGISTRY = Registry(
    FACTS,
    {adapter.id: adapter for adapter in _ADAPTERS},
    {"demo.pair": Topology(id="demo.pair", schema_version=1, output_schema="pair/v1", output_type=Pair)},
)

RECIPE = {
    "apiVersion": API,
    "kind": "ServingRecipe",
    "metadata": {"id": "demo.model.v1"},
    "spec": {
        "backend": "demo",
        "bindings": {"seqs": {"type": "integer", "default": 4}},
        "model": {"id": "demo/model", "revision": "a" * 40, "servedName": "model", "contextTokens": 4096},
        "runtime": {"image": "demo@sha256:" + "b" * 64, "architecture": "amd64"},
        "execution": {"materializerRef": "demo.one/v1", "lifecycleRef": "demo.one/v1"},
        "serve": {"arguments": [{"name": "--max-num-seqs", "valueFromBinding": "seqs"}]},
        "readiness": {"timeoutSeconds": 60, "expectedModel": "model"},
    },
}
PRESET = {
    "apiVersion": API,
    "kind": "ServingPreset",
    "metadata": {"id": "demo.model", "displayName": "Demo"},
    "spec": {
        "selection": "explicit-only",
        "priority": 100,
        "evidence": "pins",
        "requirements": {"all": []},
        "plan": {"backend": "demo", "recipeRef": "demo.model.v1"},
    },
}


def changed(document, changes):
    """A copy with each dotted path set, or removed."""
    document = copy.deepcopy(document)
    for path, value in changes.items():
        *parents, last = path.split(".")
        holder = document
        for name in parents:
            holder = holder.setdefault(name, {})
        if value is REMOVED:
            del holder[last]
        else:
            holder[last] = copy.deepcopy(value)
    return document


def write(root, file, document):
    path = root / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(document if isinstance(document, str) else yaml.safe_dump(document))


def folder(root, recipe=None, preset=None):
    write(root, RECIPE_FILE, changed(RECIPE, recipe or {}))
    write(root, PRESET_FILE, changed(PRESET, preset or {}))
    return root


def faults(root):
    """The compiler's error, a line for each fault."""
    with pytest.raises(Refused) as raised:
        compile_catalog(root, REGISTRY)
    assert raised.value.code == "catalog_invalid"
    return raised.value.message.splitlines()


def fact(path, operator=None, value=None, state="present"):
    fields = {"fact": path, "state": state, "operator": operator, "value": value}
    return {name: it for name, it in fields.items() if it is not None}


def entity(kind, entity_id, **fields):
    return {"readiness": {"scope": "everyNode", "kind": kind, "id": entity_id, **fields}}
