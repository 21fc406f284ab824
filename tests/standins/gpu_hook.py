#!/usr/bin/python3 -IS
"""A stand-in for nvidia-container-runtime-hook, which Docker runs for each container that asks for GPUs.

It records the request, refuses a device that the host lacks, and gives the container an nvidia-smi.
"""

import json
import shlex
import sys
from pathlib import Path

FOLDER = Path("/run/standin")


def main():
    bundle = Path(json.load(sys.stdin)["bundle"])
    container = json.loads((bundle / "config.json").read_text())
    asked = dict(item.split("=", 1) for item in container["process"]["env"])["NVIDIA_VISIBLE_DEVICES"]
    with (FOLDER / "gpu-requests").open("a") as requests:
        print(asked, file=requests)
    if failure := (FOLDER / "gpu-failure").read_text():
        sys.exit(f"nvidia-container-cli: {failure}")

    gpus = json.loads((FOLDER / "gpus.json").read_text())
    known = {key: gpu for index, gpu in enumerate(gpus) for key in (str(index), gpu["uuid"])}
    if asked != "all":
        try:
            gpus = [known[key] for key in asked.split(",")]
        except KeyError as error:
            sys.exit(f"nvidia-container-cli: device error: {error.args[0]}: unknown device")

    listing = "\n".join(f"GPU {index}: {gpu['name']} (UUID: {gpu['uuid']})" for index, gpu in enumerate(gpus))
    uuids = "\n".join(gpu["uuid"] for gpu in gpus)
    smi = bundle / container["root"]["path"] / "usr/bin/nvidia-smi"
    smi.parent.mkdir(parents=True, exist_ok=True)
    smi.write_text(
        f'#!/bin/sh\ncase "$*" in\n*--query-gpu=uuid*) echo {shlex.quote(uuids)} ;;\n'
        f"*) echo {shlex.quote(listing)} ;;\nesac\n"
    )
    smi.chmod(0o755)


if __name__ == "__main__":
    main()
