"""Lab hosts that the packaged presets take for DGX Sparks and Stations, cabled and trusted by the first.

cluster = sparks(lab)       # a and b on two rails; sparks(lab, 8) is a to h on one switch
cluster = stations(lab)
cluster.head.nemoclaw("plan", *cluster.intent)
"""

import subprocess
import uuid
from dataclasses import dataclass, replace

from tests import assets, machines
from tests.lab.rails import SPARK_PORTS, STATION_PORTS
from tests.standins import nvml

DUAL_STATION = "vllm.dgx-station-gb300.dual.nemotron-ultra"
DUAL_SPARK = "vllm.dgx-spark-gb10.dual.deepseek-v4-flash-0731"
EIGHT_SPARKS = "vllm.dgx-spark-gb10.eight-node.qwen"


@dataclass(frozen=True)
class Cluster:
    preset: str
    hosts: list
    links: list

    @property
    def head(self):
        return self.hosts[0]

    @property
    def peers(self):
        return [word for host in self.hosts[1:] for word in ("--peer", host.name)]

    @property
    def intent(self):
        return ["--preset", self.preset, *self.peers]


def sparks(lab, count=2, ports=SPARK_PORTS, *, far_ports=None):
    hosts = [dgx(lab, name, "spark") for name in "abcdefgh"[:count]]
    if count == 2:
        return _trusted(DUAL_SPARK, hosts, lab.rails(*hosts, ports, far_ports=far_ports))
    return _trusted(EIGHT_SPARKS, hosts, lab.switch(hosts, ports[0]))


def stations(lab):
    hosts = [dgx(lab, name, "station") for name in "ab"]
    return _trusted(DUAL_STATION, hosts, lab.rails(*hosts, STATION_PORTS))


def dgx(lab, name, kind):
    """One of tests.machines.MACHINES as a lab host, with a GPU of its own."""
    machine = machines.MACHINES[kind]
    gpu = replace(machine.gpus[0], uuid=f"GPU-{uuid.uuid4()}")

    def lay_out(root):
        machines.lay_out(root, replace(machine, programs=()))
        nvml.install(root / "usr/lib", nvml.Driver((gpu,)))
        library = root.parent / "uname.so"
        source = assets.REPO / "tests/standins/uname.c"
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
        (root / "etc/ld.so.preload").write_text(f"{library}\n")
        return {}

    return lab.host(name, lay_out, gpus={gpu.uuid: gpu.name})


def _trusted(preset, hosts, links):
    for peer in hosts[1:]:
        hosts[0].trust(peer)
    return Cluster(preset, hosts, links)
