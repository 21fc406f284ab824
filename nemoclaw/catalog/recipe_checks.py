"""What must hold for every recipe, whichever adapter it names."""

import re
from collections.abc import Iterator, Mapping

from nemoclaw.catalog.faults import unknown
from nemoclaw.serving.contracts import Adapter, Problem, Registry
from nemoclaw.serving.specs import BindingDeclaration, Recipe, RecipeSpec

TOPOLOGY_OUTPUT = "topologyQualificationOutput"
LITERALS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}
_SECRET_NAME = re.compile(
    r"(?i)(^|[-_.])(api[-_]?keys?|(access|private)[-_]key|secret|password|passwd|credentials?)($|[-_.])"
    r"|(^-*|(hf|hub|auth|access|api|bearer|github)[-_])token$"
)
_SECRET_VALUE = re.compile(r"\b(hf_|nvapi-|sk-|ghp_)[\w-]{16,}|\bBearer \S|://[^/\s]+:[^/\s]+@|PRIVATE KEY")
_INTERPOLATION = re.compile(r"\$[{(A-Za-z_]|`|\{\{")


def check_recipe(recipe: Recipe, registry: Registry) -> Iterator[Problem]:
    spec, execution = recipe.spec, recipe.spec.execution
    yield from _arguments(spec)
    yield from _texts(spec)
    if spec.readiness.expected_model != spec.model.served_name:
        yield Problem(
            "spec.readiness.expectedModel",
            f"is {spec.readiness.expected_model}, but spec.model.servedName is {spec.model.served_name}",
            "make them the same",
        )
    for name, declared in spec.bindings.items():
        yield from _declaration(f"spec.bindings.{name}", declared, registry)
    if execution.lifecycle_ref != execution.materializer_ref:
        yield Problem(
            "spec.execution.lifecycleRef",
            f"cannot apply the plans of {execution.materializer_ref}",
            "give the same id as materializerRef",
        )
    adapter = registry.adapters.get(execution.materializer_ref)
    if not adapter:
        yield unknown(
            "spec.execution.materializerRef", "adapter", execution.materializer_ref, registry.adapters
        )
    elif adapter.backend != spec.backend:
        yield Problem(
            "spec.backend",
            f"is {spec.backend}, but {adapter.id} serves {adapter.backend}",
            "name an adapter of this backend",
        )
    else:
        yield from _bindings_in_use(spec, adapter)
        yield from _topology(spec, adapter)
        yield from adapter.check_recipe(recipe)


def _arguments(spec: RecipeSpec) -> Iterator[Problem]:
    seen: dict[str, str] = {}
    for index, argument in enumerate(spec.serve.arguments):
        at = f"spec.serve.arguments[{index}]"
        # The engines take _ for -, and --no-x undoes --x.
        option = argument.name.lstrip("-").replace("_", "-").removeprefix("no-")
        if option in seen:
            yield Problem(f"{at}.name", f"repeats or contradicts {seen[option]}", "keep one")
        seen[option] = argument.name
        if name := argument.value_from_binding:
            if argument.value is not None:
                yield Problem(at, "has both value and valueFromBinding", "keep one")
            if name not in spec.bindings:
                yield unknown(f"{at}.valueFromBinding", "binding", name, spec.bindings)
            elif spec.bindings[name].type == TOPOLOGY_OUTPUT:
                yield Problem(f"{at}.valueFromBinding", "is a topology output", "leave that to the adapter")


def _texts(spec: RecipeSpec) -> Iterator[Problem]:
    texts = [(f"spec.serve.arguments[{i}]", it.name, it.value) for i, it in enumerate(spec.serve.arguments)]
    texts += [(f"spec.serve.environment.{key}", key, value) for key, value in spec.serve.environment.items()]
    for at, name, value in texts:
        yield from check_text(at, name, value)


def check_text(at: str, name: str, value: object) -> Iterator[Problem]:
    if _SECRET_NAME.search(name) or _SECRET_VALUE.search(str(value)):
        yield Problem(at, "looks like a secret", "remove it: adapters pass secrets by handle")
    if _INTERPOLATION.search(str(value)):
        yield Problem(at, "looks like a template, and nothing is expanded", "write the value, or bind it")


def check_literal(at: str, value: object, wanted: str) -> Iterator[Problem]:
    if type(value) not in LITERALS.get(wanted, ()):
        yield Problem(at, f"is {value!r}", f"give a value of type {wanted}")


def _declaration(at: str, declared: BindingDeclaration, registry: Registry) -> Iterator[Problem]:
    contract = (declared.qualification_id, declared.schema_version, declared.output_schema)
    if declared.default is not None:
        yield from check_literal(f"{at}.default", declared.default, declared.type)
        yield from check_text(f"{at}.default", "", declared.default)
    if declared.type != TOPOLOGY_OUTPUT:
        if contract != (None, None, None):
            yield Problem(at, f"names a topology, but its type is {declared.type}", "remove those fields")
    elif not (topology := registry.topologies.get(str(declared.qualification_id))):
        yield unknown(
            f"{at}.qualificationId", "topology", str(declared.qualification_id), registry.topologies
        )
    elif contract != (topology.id, topology.schema_version, topology.output_schema):
        yield Problem(
            at,
            f"does not follow the contract of {topology.id}",
            f"give schemaVersion {topology.schema_version} and outputSchema {topology.output_schema}",
        )


def _bindings_in_use(spec: RecipeSpec, adapter: Adapter) -> Iterator[Problem]:
    read: Mapping[str, str] = adapter.bindings
    used = {*read, spec.execution.topology_binding, *(it.value_from_binding for it in spec.serve.arguments)}
    for name, declared in spec.bindings.items():
        if name not in used:
            yield Problem(
                f"spec.bindings.{name}", f"is read by no argument, nor by {adapter.id}", "remove it"
            )
        elif read.get(name, declared.type) != declared.type:
            yield Problem(
                f"spec.bindings.{name}.type", f"is {declared.type}", f"{adapter.id} needs type {read[name]}"
            )


def _topology(spec: RecipeSpec, adapter: Adapter) -> Iterator[Problem]:
    execution = spec.execution
    declared = spec.bindings.get(str(execution.topology_binding))
    if adapter.topology and (not declared or declared.qualification_id != adapter.topology):
        yield Problem(
            "spec.execution.topologyBinding",
            f"is not a binding of {adapter.topology}, which {adapter.id} needs",
            f"declare one of type {TOPOLOGY_OUTPUT}, and name it here",
        )
    if not adapter.topology and (execution.topology_binding or execution.node_count > 1):
        yield Problem(
            "spec.execution",
            f"has a topology or several nodes, but {adapter.id} serves one host",
            "name a distributed adapter",
        )
