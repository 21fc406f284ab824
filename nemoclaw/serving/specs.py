"""The recipe, preset and catalog types, from which the catalog's JSON Schemas are generated."""

from typing import Annotated, Literal

from msgspec import Meta

from nemoclaw.records import Record

CATALOG_SCHEMA_VERSION = 1

Scalar = bool | int | float | str
Id = Annotated[str, Meta(pattern=r"^[a-z0-9]+([._-][a-z0-9]+)*$", max_length=128)]
Commit = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}$", description="a full commit, never a branch")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$", description="64 lower-case hex digits")]
ImageRef = Annotated[
    str, Meta(pattern=r"^[^\s@]+@sha256:[0-9a-f]{64}$", description="an image by digest, never by tag")
]
ImagePath = Annotated[str, Meta(pattern=r"^(/[\w.-]+)+$")]
ModelPath = Annotated[str, Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]
Count = Annotated[int, Meta(ge=1)]
ApiVersion = Literal["nemoclaw.nvidia.com/managed-inference/v1"]
Architecture = Literal["amd64", "arm64"]
Operator = Literal["equals", "oneOf", "atLeast", "atMost", "between", "allEqual", "contains", "containsAll"]
Operand = Scalar | tuple[Scalar, ...]
Evidence = Literal["ran", "lab", "pins"]


class ModelFile(Record, frozen=True):
    path: str
    size: Count
    sha256: Sha256
    git_sha1: Commit | None = None  # the hub's name for a file that is not stored in LFS


class Model(Record, frozen=True, kw_only=True):
    id: str | None = None  # a hub id or an Ollama tag; None where the operator names the model
    revision: Commit | None = None
    served_name: str | None = None
    slugs: tuple[str, ...] = ()
    context_tokens: Count
    tool_calls: bool = False
    gated: bool = False
    download_bytes: Count | None = None
    files: tuple[ModelFile, ...] = ()
    known_digests: tuple[Sha256, ...] = ()


class ReleaseFile(Record, frozen=True):
    url: str
    sha256: Sha256
    size: Count | None = None


class Release(Record, frozen=True):
    """An engine's official archive for one platform; later files unpack over earlier ones."""

    version: str
    os: Literal["linux", "darwin"]
    architectures: tuple[Architecture, ...]
    files: tuple[ReleaseFile, ...]


class CondaFile(Record, frozen=True):
    file: Annotated[str, Meta(pattern=r"^[\w.-]+-[\w.]+-\w+\.conda$", description="NAME-VERSION-BUILD.conda")]
    size: Count
    sha256: Sha256

    @property
    def spec(self) -> str:
        return "=".join(self.file.removesuffix(".conda").rsplit("-", 2))


class CondaBuild(Record, frozen=True):
    """An engine and all its dependencies. An import only unpacks them, so none may name its own prefix."""

    version: str
    os: Literal["linux", "darwin"]
    architectures: tuple[Architecture, ...]
    packages: Annotated[tuple[CondaFile, ...], Meta(min_length=1)]


class Component(Record, frozen=True):
    """A Python package that the image lacks, with the hash of each wheel that may be installed for it."""

    version: Annotated[str, Meta(pattern=r"^[0-9][0-9a-z.+]*$", description="one exact version")]
    sha256: Annotated[tuple[Sha256, ...], Meta(min_length=1)]


class Resources(Record, frozen=True):
    host_ipc: bool = False
    shm_bytes: Count | None = None
    memory_bytes: Count | None = None
    tmpfs_bytes: Count | None = None  # of /tmp
    pids_limit: Count | None = None
    ulimits: dict[Literal["memlock", "stack", "nofile"], int] = {}


class Runtime(Record, frozen=True):
    minimum_version: str | None = None
    conda: CondaBuild | None = None
    releases: tuple[Release, ...] = ()
    image: ImageRef | None = None
    architecture: Architecture | None = None
    image_download_bytes: Count | None = None
    image_unpacked_bytes: Count | None = None
    # The image's own entrypoint is the engine, or a wrapper that sets things up and then runs its command.
    entrypoint: Literal["engine", "wrapper"] = "engine"
    executable: ImagePath | None = None  # the engine's, in the image
    components: dict[Id, Component] = {}
    model_mounts: dict[ImagePath, ModelPath] = {}  # files of the image that a file of the model stands in for
    resources: Resources = Resources()


class Execution(Record, frozen=True):
    materializer_ref: str
    lifecycle_ref: str
    node_count: Count = 1
    topology_binding: str | None = None
    tensor_parallel_size: Count | None = None
    pipeline_parallel_size: Count | None = None


class Argument(Record, frozen=True):
    name: Annotated[str, Meta(pattern=r"^--?[A-Za-z][\w.-]*$")]
    value: Scalar | None = None
    value_from_binding: str | None = None


class Serve(Record, frozen=True):
    arguments: tuple[Argument, ...] = ()
    environment: dict[str, str] = {}
    extra_arguments_allowed: bool = False


class Expectation(Record, frozen=True):
    timeout_seconds: Count
    expected_model: str | None = None


class BindingDeclaration(Record, frozen=True):
    type: Literal["string", "integer", "number", "boolean", "topologyQualificationOutput"]
    default: Scalar | None = None
    qualification_id: str | None = None
    schema_version: int | None = None
    output_schema: str | None = None


class RecipeSpec(Record, frozen=True, kw_only=True):
    backend: Id
    bindings: dict[str, BindingDeclaration] = {}
    model: Model
    runtime: Runtime
    execution: Execution
    serve: Serve = Serve()
    readiness: Expectation


class RecipeMetadata(Record, frozen=True):
    id: Id


class Recipe(Record, frozen=True):
    api_version: ApiVersion
    kind: Literal["ServingRecipe"]
    metadata: RecipeMetadata
    spec: RecipeSpec

    @property
    def id(self) -> str:
        return self.metadata.id


class ReadinessRequirement(Record, frozen=True):
    scope: Literal["controller", "everyNode", "nodeGroup"]
    kind: Literal["observation", "capability", "qualification"]
    id: str
    node_group: str | None = None
    state: Literal["present", "absent"] | None = None
    status: Literal["qualified", "unqualified"] | None = None
    operator: Operator | None = None
    value: Operand | None = None


class TopologyRequirement(Record, frozen=True):
    id: str
    schema_version: int
    status: Literal["qualified"]


class Requirement(Record, frozen=True):
    """Exactly one of a readiness entity, a selection fact and a topology qualification."""

    readiness: ReadinessRequirement | None = None
    topology_qualification: TopologyRequirement | None = None
    fact: str | None = None
    state: Literal["present", "absent"] | None = None
    operator: Operator | None = None
    value: Operand | None = None


class Requirements(Record, frozen=True):
    all: tuple[Requirement, ...]


class TopologyOutputReference(Record, frozen=True):
    id: str
    schema_version: int
    output: str


class BindingSource(Record, frozen=True):
    value_from_fact: str | None = None
    value_from_topology_qualification: TopologyOutputReference | None = None


class PresetPlan(Record, frozen=True):
    backend: Id
    recipe_ref: Id
    bindings: dict[str, Scalar | BindingSource] = {}


class PresetSpec(Record, frozen=True, kw_only=True):
    selection: Literal["automatic", "explicit-only", "disabled"]
    priority: Annotated[int, Meta(ge=0, le=1000)]
    evidence: Evidence
    aliases: tuple[Literal["express", "station-deepseek"], ...] = ()
    requirements: Requirements
    plan: PresetPlan


class PresetMetadata(Record, frozen=True):
    id: Id
    display_name: str
    description: str | None = None


class Preset(Record, frozen=True):
    api_version: ApiVersion
    kind: Literal["ServingPreset"]
    metadata: PresetMetadata
    spec: PresetSpec

    @property
    def id(self) -> str:
        return self.metadata.id


class SourceFile(Record, frozen=True):
    path: str
    definition_digest: str


class Catalog(Record, frozen=True):
    schema_version: int
    compiler_version: int
    digest: str
    recipes: dict[str, Recipe]
    presets: dict[str, Preset]
    sources: tuple[SourceFile, ...] = ()

    def recipe_of(self, preset: Preset) -> Recipe:
        return self.recipes[preset.spec.plan.recipe_ref]
