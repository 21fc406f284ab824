"""A lab host with one stand-in GPU, small presets for it, and a user who runs the real command there."""

import hashlib
import json
import zipfile
from contextlib import contextmanager
from dataclasses import replace

from tests.catalogs import variant, write_catalog
from tests.installer.inspection.artifacts import entry, write_gguf, write_safetensors
from tests.standins import nvml
from tests.user import User

GIB = 2**30
UUID = "GPU-11111111-2222-3333-4444-555555555555"
GPU = nvml.Device("NVIDIA RTX 6000 Ada Generation", 48 * GIB, 89, uuid=UUID)
REVISION = "1" * 40
LABEL = "com.nvidia.nemoclaw."
STATE = ".local/state/nemoclaw/deployments"
_DRIVER = "opt/driver"


class LabUser(User):
    """tests.user.User, as tester on a lab host."""

    def __init__(self, host, catalog=None):
        self.host, self.catalog, self.environment = host, catalog, {}

    def popen(self, *arguments, env=None, **options):
        return self.host.popen(self.argv(*arguments), env=self.environment | (env or {}), **options)

    def install(self, preset, *more, **options):
        return self.json("install", "--preset", preset, "--yes", *more, **options)

    def containers(self):
        """The names of all on its host, running or not."""
        return self.host.docker("ps", "--all", "--format", "{{.Names}}").split()

    def container(self):
        (name,) = self.containers()
        return self.host.inspect(name)

    def key(self, name="default"):
        return self.host.path(f"{STATE}/{name}/run/key").read_text()


class Rig(LabUser):
    """Add presets with vllm() and llama_cpp(), then run commands."""

    def __init__(self, lab):
        def machine(root):
            nvml.install(root / _DRIVER, nvml.Driver((GPU,)))
            return {"LD_LIBRARY_PATH": f"/{_DRIVER}"}

        super().__init__(lab.host("a", machine, gpus={UUID: GPU.name}))
        self.lab, self._presets = lab, []
        self.environment["PIP_NO_INDEX"] = "1"

    def change_gpu(self, **changes):
        folder = self.lab.folder / "driver"
        nvml.install(folder, nvml.Driver((replace(GPU, **changes),)))
        self.host.write(f"/{_DRIVER}/nvml.conf", (folder / "nvml.conf").read_text(), user="root")

    def vllm(self, name, *, image="engine", folder=None, size=200_000, recipe=None, preset=None):
        """Offers the preset vllm.NAME, which serves the repository lab/NAME as NAME."""
        if folder is None:
            folder = self.lab.folder / "models" / name
            write_safetensors(folder / "model.safetensors", {name: entry(0, size)}, size)
            (folder / "config.json").write_text(json.dumps({"max_position_embeddings": 8192}))
        rows = self.lab.hub.add_repo(f"lab/{name}", REVISION, folder)
        changes = {
            "model.downloadBytes": sum(row["size"] for row in rows),
            "model.slugs": None,
            "runtime.entrypoint": None,
            "runtime.components": None,
            "runtime.resources": {"shmBytes": GIB},
        }
        original = "vllm.linux-amd64-nvidia.single.nemotron-3-nano-4b-fp8"
        return self._offer(original, f"vllm.{name}", image, changes | (recipe or {}), preset)

    def llama_cpp(self, name, *, image="engine", file=None, recipe=None):
        file = file or write_gguf(self.lab.folder / "models" / name / "model.gguf")
        self.lab.hub.add_repo(f"lab/{name}", REVISION, file.parent)
        pinned = {"path": file.name, "size": file.stat().st_size, "sha256": _sha256(file)}
        changes = {"model.downloadBytes": pinned["size"], "model.files": [pinned]}
        original = "llama-cpp.linux-amd64-nvidia.single.nemotron-3-nano-30b-a3b"
        return self._offer(original, f"llama-cpp.{name}", image, changes | (recipe or {}))

    def component(self, sha256=None):
        """A recipe's changes for one small wheel, which pip finds on the lab's file server."""
        wheel = self.lab.folder / "extra-1.0-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("extra.py", "WORD = 'installed'\n")
            archive.writestr(
                "extra-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n"
            )
            archive.writestr("extra-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr("extra-1.0.dist-info/RECORD", "")
        self.environment["PIP_FIND_LINKS"] = self.lab.hub.add_file(wheel)
        return {"runtime.components": {"extra": {"version": "1.0", "sha256": [sha256 or _sha256(wheel)]}}}

    def _offer(self, original, preset_id, image, changes, preset=None):
        name, image = preset_id.partition(".")[2], self.lab.image(image)
        recipe = {
            "model.id": f"lab/{name}",
            "model.revision": REVISION,
            "model.servedName": name,
            "model.contextTokens": 2048,
            "readiness.expectedModel": name,
            "runtime.image": str(image),
            "runtime.imageDownloadBytes": image.download_bytes,
            "runtime.imageUnpackedBytes": image.unpacked_bytes,
        }
        preset = {"selection": "explicit-only", "priority": len(self._presets) + 1} | (preset or {})
        self._presets.append(variant(original, preset_id, preset, recipe | changes))
        self.catalog = write_catalog(self.lab.folder / "catalog", *self._presets)
        return preset_id


def arguments(*flags):
    """A recipe's serve.arguments, from "--flag" and ("--flag", value)."""
    return [{"name": it} if isinstance(it, str) else {"name": it[0], "value": it[1]} for it in flags]


@contextmanager
def corrupt_layer(lab):
    """Meanwhile the registry's smallest layer has the right size and the wrong bytes."""
    blobs = (path for path in lab.folder.glob("registry/**/data") if path.is_symlink())
    blob = min(blobs, key=lambda path: path.stat().st_size)
    real = blob.readlink()
    blob.unlink()
    blob.write_bytes(bytes(real.stat().st_size))
    yield
    blob.unlink()
    blob.symlink_to(real)


def _sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()
