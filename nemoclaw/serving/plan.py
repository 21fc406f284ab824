"""The resolved plan: for each node, the artifacts to have and the services to run."""

from typing import Any, Literal

from msgspec.structs import replace

from nemoclaw.records import Record, digest_of
from nemoclaw.serving.specs import CondaFile, ModelFile, ReleaseFile

PLAN_SCHEMA_VERSION = 1
API_KEY = "api-key"  # the secret handle of the key that the engine takes
GUARD_KEY = "guard-key"  # and of the key that the guard takes
GUARD = "guard"  # the name of its process
LOOPBACK = "127.0.0.1"
THIS_MACHINE = "this machine only"


class Weights(Record, frozen=True, tag="weights", tag_field="kind"):
    """A revision of a hub model in the node's Hugging Face cache."""

    repo: str
    revision: str
    cache: str
    download_bytes: int
    files: tuple[ModelFile, ...] = ()  # empty: what the hub lists for that revision

    @property
    def snapshot(self) -> str:
        """The snapshot folder, relative to the cache."""
        return f"models--{self.repo.replace('/', '--')}/snapshots/{self.revision}"


class PinnedFile(Record, frozen=True, tag="pinned-file", tag_field="kind"):
    """One file of a hub model in the node's Hugging Face cache, from any commit that holds those bytes."""

    repo: str
    cache: str
    file: ModelFile


class LocalArchive(Record, frozen=True, tag="local-archive", tag_field="kind"):
    """An engine's release that the operator brought."""

    title: str
    folder: str
    path: str
    sha256: str


class Archive(Record, frozen=True, tag="archive", tag_field="kind"):
    title: str
    folder: str
    files: tuple[ReleaseFile, ...]


class CondaPackage(Record, frozen=True, tag="conda", tag_field="kind"):
    title: str
    folder: str
    tool: str | None  # None where the packages were imported
    files: tuple[CondaFile, ...]


class Image(Record, frozen=True, tag="image", tag_field="kind"):
    ref: str
    download_bytes: int
    unpacked_bytes: int | None = None


class Wheel(Record, frozen=True):
    name: str
    version: str
    sha256: tuple[str, ...]  # of each file that may be installed for that version


class Components(Record, frozen=True, tag="components", tag_field="kind"):
    """Python packages that an image lacks, installed once with its own Python into a folder."""

    folder: str
    image: str
    wheels: tuple[Wheel, ...]
    user: str  # who installs them, so that no file there is root's


Artifact = Weights | PinnedFile | LocalArchive | Archive | CondaPackage | Image | Components


class Process(Record, frozen=True, tag="process", tag_field="kind"):
    name: str
    argv: tuple[str, ...]
    port: int
    environment: dict[str, str] = {}
    folder: str | None = None  # its own, made before it starts
    address: str = LOOPBACK  # where `port` is bound


class Mount(Record, frozen=True):
    source: str
    target: str
    writable: bool = False


class SecretUse(Record, frozen=True):
    """How a secret reaches a container: in a variable or as a file, never as an argument."""

    handle: str
    variable: str | None = None
    file: str | None = None


class Container(Record, frozen=True, kw_only=True, tag="container", tag_field="kind"):
    name: str
    image: str
    entrypoint: tuple[str, ...] | None = None  # None keeps the image's own
    command: tuple[str, ...]
    environment: dict[str, str] = {}
    secrets: tuple[SecretUse, ...] = ()
    user: str | None = None
    mounts: tuple[Mount, ...] = ()
    volumes: dict[str, str] = {}  # Docker volumes by name, which keep root's files out of the user's folders
    tmpfs: dict[str, str] = {}
    gpus: tuple[str, ...] = ()  # UUIDs
    gpu_interface: Literal["hook", "cdi"] = "hook"
    gpu_bytes: int | None = None  # what the engine claims at its start
    devices: tuple[str, ...] = ()
    network: Literal["bridge", "host"] = "bridge"
    port: int | None = None  # on the node's loopback address
    container_port: int | None = None  # what `port` is published from, on a bridge
    host_ports: tuple[int, ...] = ()  # others that it binds on the host's network
    host_ipc: bool = False
    shm_bytes: int | None = None
    memory_bytes: int | None = None
    pids_limit: int | None = None
    ulimits: dict[str, int] = {}
    hardened: bool = False  # a read-only root, no capabilities and no new privileges
    restart: bool = False  # by Docker, once it has been healthy
    after: tuple[str, ...] = ()  # the nodes whose services start first


Service = Process | Container


class NodePlan(Record, frozen=True):
    node: str
    role: Literal["head", "worker"]
    artifacts: tuple[Artifact, ...]
    services: tuple[Service, ...]
    gpu: str | None = None  # UUID
    docker: str | None = None  # the daemon's socket, as readiness found it


class Endpoint(Record, frozen=True, kw_only=True):
    """What the user is given, and what the verifier holds it to."""

    url: str  # ends in /v1
    model: str
    key: str | None = None  # a secret handle
    certificate: str | None = None
    context_tokens: int
    tool_calls: bool = False
    on_gpu: bool = False
    load_seconds: int


class About(Record, frozen=True):
    """Words for the disclosure; they change nothing that runs."""

    engine: str
    notices: tuple[str, ...] = ()
    reach: str = THIS_MACHINE
    overflow: str | None = None  # why the model cannot load, though its preset fits; install refuses


class Plan(Record, frozen=True, kw_only=True):
    schema_version: int
    name: str
    lifecycle: str
    nodes: tuple[NodePlan, ...]  # the head comes first
    engine_url: str  # the engine itself, without /v1; the endpoint differs behind the guard
    engine_key: str | None = None
    engine_path: str | None = None  # where later probes find an engine that the operator brought
    settings: dict[str, Any] = {}  # the adapter's own, typed in its materializer
    endpoint: Endpoint
    about: About

    @property
    def head(self) -> NodePlan:
        return self.nodes[0]

    @property
    def secret_handles(self) -> set[str]:
        containers = (it for node in self.nodes for it in node.services if isinstance(it, Container))
        used = {secret.handle for container in containers for secret in container.secrets}
        return used | set(filter(None, (self.endpoint.key, self.engine_key)))

    @property
    def guard(self) -> Process | None:
        return next((it for it in self.head.services if isinstance(it, Process) and it.name == GUARD), None)

    @property
    def unguarded(self) -> "Plan":
        """The engine's own part, which stays the same when a guard comes or goes."""
        if self.guard is None:
            return self
        head = replace(self.head, services=tuple(it for it in self.head.services if it != self.guard))
        endpoint = replace(self.endpoint, url=f"{self.engine_url}/v1", key=self.engine_key, certificate=None)
        return replace(self, nodes=(head, *self.nodes[1:]), endpoint=endpoint)

    @property
    def digest(self) -> str:
        return digest_of(replace(self, about=About("")))
