"""A user with a stand-in RTX 4090, a stand-in NInfer, and a hub that holds a small artifact."""

import hashlib
import json

from tests import catalogs
from tests.machines import RTX_4090
from tests.standins import ninfer, nvml
from tests.user import free_port

PRESET = "ninfer.sm89.qwen3-8-27b"
REPO, FILE, COMMIT = "neroued/Qwen3.8-27B-NInfer", "qwen3_8_27b.ninfer", "a" * 40


class Bench:
    def __init__(self, user, hub):
        self.user, self.hub, self.port = user, hub, free_port()
        self.log = user.folder / "calls"
        self.overrides = user.folder / "overrides.json"
        self.tell()
        self.engine = self.write_engine()
        self.cache = user.home / ".cache/huggingface/hub"
        user.environment |= nvml.environment(user.folder / "driver", nvml.Driver((RTX_4090,)))
        user.environment["HF_ENDPOINT"] = hub.url
        self.pin(self.publish(COMMIT))

    def write_engine(self, name="engine folder", **script):
        return ninfer.write_engine(
            self.user.folder / name, calls=str(self.log), overrides=str(self.overrides), **script
        )

    def tell(self, **script):
        """Every copy of the engine, unpacked or not; each call replaces the last."""
        (written := self.overrides.with_suffix(".new")).write_text(json.dumps(script))
        written.replace(self.overrides)

    def publish(self, commit, **artifact):
        path = ninfer.write_artifact(self.user.folder / "hub" / commit / FILE, **artifact)
        self.hub.add_repo(REPO, commit, path.parent)
        return path

    def pin(self, path):
        """The packaged preset and recipe, for that file, and with no floor on this machine's own memory."""
        data = path.read_bytes()
        file = {"path": FILE, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        preset, recipe = catalogs.variant(
            PRESET, recipe={"model.files": [file], "model.downloadBytes": len(data)}
        )
        needs = preset["spec"]["requirements"]
        needs["all"] = [
            it for it in needs["all"] if it.get("fact") != "cluster.nodeGroups.memory.minAvailableBytes"
        ]
        self.user.catalog = catalogs.write_catalog(self.user.folder / "catalog", (preset, recipe))

    def intent(self, path=None):
        return ["--model", "qwen3.8-27b", "--port", self.port, "--engine-path", path or self.engine]

    def install(self, path=None, **options):
        return self.user.json("install", "--yes", *self.intent(path), **options)

    def under_wsl(self, networking):
        self.user.environment["WSL_DISTRO_NAME"] = "Ubuntu"
        lines = {"wslinfo": f"echo {networking}", "wslpath": r"""printf 'W:%s\n' "$2" | /usr/bin/tr / '\\'"""}
        for name, line in lines.items():
            (self.user.bin / name).write_text(f"#!/bin/sh\n{line}\n")
            (self.user.bin / name).chmod(0o755)

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []

    def launches(self):
        return [call for call in self.calls() if "--port" in call["argv"]]
