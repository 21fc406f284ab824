"""The steps before an engine's container: its image, the proof that it gets its GPU, and its components."""

import os
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nemoclaw.errors import Failed
from nemoclaw.installer import stock
from nemoclaw.installer.claims import Claim, Folder
from nemoclaw.installer.containers import launch
from nemoclaw.installer.containers.claims import Containers, PulledImage
from nemoclaw.installer.containers.daemon import Daemon, Owner
from nemoclaw.installer.containers.registry import Source
from nemoclaw.installer.folders import write_private
from nemoclaw.installer.onsite import trees
from nemoclaw.installer.steps.step import Context, Needs, Progress, Space, Step
from nemoclaw.readiness.report import Report
from nemoclaw.records import digest_of
from nemoclaw.serving.plan import Components, Container, Image, Mount, NodePlan

_GPU_CHECK_SECONDS, _PIP_SECONDS = 120, 3600
_UNPACKING_ROOM = 3 << 30
# How the user's own pip would reach an index; hashes decide what it may install from there.
_PIP_SETTINGS = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX|TRUSTED_HOST)|(HTTPS?|NO)_PROXY", re.IGNORECASE
)
_COMPLETE = ".complete"
_INSTALL = (
    'printf "%s\\n" "$@" > /tmp/wanted.txt && python3 -m pip install --disable-pip-version-check --no-input '
    "--no-cache-dir --no-deps --only-binary :all: --require-hashes --upgrade --target /components "
    f"-r /tmp/wanted.txt && : > /components/{_COMPLETE}"
)


class DockerStep(Step):
    def __init__(
        self, context: Context, node: NodePlan, name: str, title: str, after: Iterable[Step] = ()
    ) -> None:
        super().__init__(context, node.node, name, title, after)
        self.daemon = Daemon(self.node, str(node.docker))
        self.owner = Owner.of(context.home, self.node)

    def claims(self) -> Iterable[Claim]:
        return [Containers(self.node.id, self.daemon.endpoint, self.owner)]


class PullImage(DockerStep):
    def __init__(self, context: Context, node: NodePlan, image: Image) -> None:
        super().__init__(context, node, "image", f"Pull {image.ref.partition('@')[0]}")
        self.image = image

    def check(self) -> None:
        Source(self.daemon, self.image.ref).check()

    def needs(self) -> Needs:
        space = room_for(self.image, self.context.reports.get(self.node.id))
        return Needs(downloads={"image": self.image.download_bytes}, space=(space,), fetcher="Docker")

    def claims(self) -> list[Claim]:
        return [PulledImage(self.node.id, self.daemon.endpoint, self.image.ref)]

    def done(self) -> bool:
        return self.daemon.image(self.image.ref) is not None

    def apply(self, progress: Progress) -> None:
        Source(self.daemon, self.image.ref).pull(progress.watch(self.image.download_bytes), progress.phase)


def room_for(image: Image, report: Report | None) -> Space:
    packed, layers = image.download_bytes, report and report.value("host.docker.layers_dir")
    return Space(
        str(layers) if layers else None, packed + (image.unpacked_bytes or 2 * packed + _UNPACKING_ROOM)
    )


class CheckGpu(DockerStep):
    """Once for each plan, and again whenever a download is at stake; else the engine's start is the proof."""

    def __init__(
        self,
        context: Context,
        node: NodePlan,
        engine: Container,
        after: Iterable[Step],
        fetches: Sequence[Step],
    ) -> None:
        super().__init__(context, node, "gpu-check", "Check the GPU from a container", after)
        self.engine, self._fetches = engine, fetches
        self._note = context.home.notes / "gpu-checks" / digest_of(self.identity).removeprefix("sha256:")

    def done(self) -> bool:
        return self._note.exists() and all(step.done() for step in self._fetches)

    def apply(self, progress: Progress) -> None:
        # The planned flags, less the ports that the old plan may hold and the files that are on their way.
        trial = replace(self.engine, name="gpu-check", entrypoint=("nvidia-smi",), command=("-L",))
        trial = replace(trial, secrets=(), mounts=(), volumes={}, port=None, container_port=None)
        ended_well, output = launch.run_once(self.daemon, self.owner, trial, progress, _GPU_CHECK_SECONDS)
        if not (ended_well and all(uuid in output for uuid in trial.gpus)):
            said = output.strip()[:500]
            raise Failed(
                "gpu_container_failed",
                f"A container{self.daemon.place} does not see {', '.join(trial.gpus)}: {said}",
                "Check that nvidia-smi works outside Docker, then reinstall the NVIDIA Container Toolkit.",
            )
        write_private(self._note, b"")


class InstallComponents(DockerStep):
    def __init__(self, context: Context, node: NodePlan, wanted: Components, after: Iterable[Step]) -> None:
        names = ", ".join(f"{wheel.name} {wheel.version}" for wheel in wanted.wheels)
        super().__init__(context, node, "components", f"Install {names}", after)
        self.wanted, self._names = wanted, names

    def needs(self) -> Needs:
        if self._imported():
            return Needs()
        return Needs(notices=(f"The image's own pip fetches {self._names}, checked by hash.",), fetcher="pip")

    def claims(self) -> list[Claim]:
        return [*super().claims(), Folder(self.wanted.folder, self.node.id)]

    def done(self) -> bool:
        return bool(self.node.call(trees.exists, f"{self.wanted.folder}/{_COMPLETE}"))

    def apply(self, progress: Progress) -> None:
        self.node.call(trees.make, self.wanted.folder)
        settings = {name: value for name, value in os.environ.items() if _PIP_SETTINGS.fullmatch(name)}
        imported = [Mount(folder, f"/wheels/{number}") for number, folder in enumerate(self._imported())]
        if imported:
            settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": " ".join(it.target for it in imported)}
        requirements = [
            " --hash=sha256:".join([f"{wheel.name}=={wheel.version}", *wheel.sha256])
            for wheel in self.wanted.wheels
        ]
        pip = Container(
            name="components",
            image=self.wanted.image,
            entrypoint=("sh", "-c", _INSTALL, "sh"),
            command=tuple(requirements),
            # NGC's images name a constraints file, which has no hashes.
            environment=settings | {"HOME": "/tmp", "PIP_CONSTRAINT": ""},
            user=self.wanted.user,
            mounts=(Mount(self.wanted.folder, "/components", writable=True), *imported),
            network="host",  # a proxy or an index may be on the node's loopback address
        )
        ended_well, output = launch.run_once(self.daemon, self.owner, pip, progress, _PIP_SECONDS)
        if not ended_well:
            first = re.search(r"^ERROR: .*", output, re.MULTILINE)
            cause = re.sub(r"://[^/\s]*@", "://***@", first[0] if first else output.strip())[-500:]
            raise Failed(
                "components_failed",
                f"{self._names} could not be installed{self.daemon.place}: {cause}",
                "Check the network, or name an index with PIP_INDEX_URL.",
            )

    def _imported(self) -> list[str]:
        """The folders of its wheels on the node, if an import has brought every package."""
        data = self.node.places().data
        wanted = ([str(stock.folder(it, data)) for it in wheel.sha256] for wheel in self.wanted.wheels)
        held = [[it for it in folders if self.node.call(trees.exists, it)] for folders in wanted]
        return [folder for folders in held for folder in folders] if all(held) else []
