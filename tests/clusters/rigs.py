"""Lab clusters with small presets of the packaged shapes, and a user of the real command on the head."""

import json
import random

from tests.catalogs import variant, write_catalog
from tests.containers.support import GIB, REVISION, LabUser
from tests.installer.inspection.artifacts import entry, write_safetensors

MIB = 2**20
SINGLE_STATION = "vllm.dgx-station-gb300.single.nemotron-3-nano-4b-fp8"
HUB = ".cache/huggingface/hub"


class ClusterUser(LabUser):
    def __init__(self, lab, cluster):
        super().__init__(cluster.head)
        self.lab, self.cluster, self._presets = lab, cluster, []
        self.hosts, self.worker = cluster.hosts, cluster.hosts[-1]

    def offer(self, name, *, like=None, image="engine", folder=None, sizes=(200_000,), recipe=None):
        """Offers the preset vllm.NAME, which serves lab/NAME. Returns the arguments that install it."""
        rows = self.lab.hub.add_repo(f"lab/{name}", REVISION, folder or self._model(name, sizes))
        image = self.lab.image(image)
        changes = {
            "model.id": f"lab/{name}",
            "model.revision": REVISION,
            "model.servedName": name,
            "model.slugs": None,
            "model.contextTokens": 1024,
            "model.downloadBytes": sum(row["size"] for row in rows),
            "readiness.expectedModel": name,
            "runtime.image": str(image),
            "runtime.imageDownloadBytes": image.download_bytes,
            "runtime.imageUnpackedBytes": image.unpacked_bytes,
            "runtime.entrypoint": "engine",
            "runtime.resources": {"shmBytes": GIB, "tmpfsBytes": GIB},
            **dict.fromkeys(("runtime.components", "runtime.executable", "runtime.modelMounts")),
        }
        preset = {"selection": "explicit-only", "priority": len(self._presets) + 1, "aliases": None}
        original = like or self.cluster.preset
        self._presets.append(variant(original, f"vllm.{name}", preset, changes | (recipe or {})))
        self.catalog = write_catalog(self.lab.folder / "catalog", *self._presets)
        return ["install", "--yes", "--preset", f"vllm.{name}", *([] if like else self.cluster.peers)]

    def running(self):
        """For each host, the ids of its running containers."""
        return [host.docker("ps", "--quiet").split() for host in self.hosts]

    def leftovers(self):
        return [name for host in self.hosts for name in LabUser(host).containers()]

    def ranks(self):
        return [LabUser(host).container() for host in self.hosts]

    def _model(self, name, sizes):
        folder, index = self.lab.folder / "models" / name, {}
        for number, size in enumerate(sizes, 1):
            shard = folder / f"model-{number:05}-of-{len(sizes):05}.safetensors"
            write_safetensors(shard, {f"{name}{number}": entry(0, size)}, size)
            with shard.open("r+b") as file:  # not zeros, so that a byte in the wrong place shows
                file.seek(-size, 2)
                file.write(random.Random(number).randbytes(size))
            index[f"{name}{number}"] = shard.name
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": 8192}))
        return folder
