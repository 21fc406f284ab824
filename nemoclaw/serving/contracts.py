"""What an adapter or a topology qualification promises to the compiler and the resolver."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from nemoclaw.serving.plan import Plan
from nemoclaw.serving.specs import Recipe

if TYPE_CHECKING:
    from nemoclaw.serving.facts import Fact
    from nemoclaw.serving.snapshot import Snapshot


class Places(Struct, frozen=True):
    """Where things go on one node."""

    data: str
    hub_cache: str


class Site(Struct, frozen=True, kw_only=True):
    """What the installer settled for this deployment, since a materializer may look nothing up."""

    name: str
    port: int  # the engine's
    places: Mapping[str, Places]  # by node
    hub_access: bool = True  # a token, or the gated weights, are at hand
    guard_port: int | None = None
    guard_host: str | None = None  # what this machine calls the guard
    public_host: str | None = None  # and what others do
    python: str = "python3"
    installed: Plan | None = None  # the deployment's present plan, whose engine source is kept
    our_engines: frozenset[str] = frozenset()  # the URLs of the engines that we started, under any name
    imported: frozenset[str] = frozenset()  # the hashes of the files that bundles have brought


class Order(Struct, frozen=True):
    """Everything that a materializer receives."""

    recipe: Recipe
    model: str
    bindings: Mapping[str, Any]
    snapshot: "Snapshot"
    site: Site


class Problem(Struct, frozen=True):
    """A fault in a recipe or preset."""

    field: str
    message: str
    fix: str


class Adapter(Struct, frozen=True, kw_only=True):
    """A materializer, and the lifecycle adapter of the same id that may apply its plans.

    A saved plan is applied by the adapter that it names or not at all, so a change in what either
    half does with the same input needs a new version in the id.
    """

    id: str
    backend: str
    default_port: int
    materialize: Callable[[Order], Plan]
    check_recipe: Callable[[Recipe], Iterable[Problem]]
    bindings: Mapping[str, str] = {}  # those that the materializer itself reads, with their types
    topology: str | None = None
    secret_handles: frozenset[str] = frozenset()
    proceeds_unattended: bool = False  # NEMOCLAW_NON_INTERACTIVE alone is consent
    plan_schema: int = 1


class Topology(Struct, frozen=True, kw_only=True):
    id: str
    schema_version: int
    output_schema: str
    output_type: type[Struct]  # its fields are the outputs that a preset may bind
    secret_handles: frozenset[str] = frozenset()


class Registry(Struct, frozen=True):
    facts: Mapping[str, "Fact"]
    adapters: Mapping[str, Adapter]
    topologies: Mapping[str, Topology]
