"""The lab: test hosts on a private network that has a registry, a hub and no way out."""

import fcntl
import itertools
import json
import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tests.lab import images
from tests.lab.host import Host
from tests.lab.namespace import PATH, Link, Namespace
from tests.lab.rails import SPARK_PORTS, plug
from tests.standins.hub import Hub

LABS = Path("/var/tmp/nemoclaw-labs")
# Every lab has these addresses, so an image's reference is the same in all of them.
OUTSIDE = "10.200.0.1"
REGISTRY = f"{OUTSIDE}:5000"

# program: the Debian package that has it
NEEDS = {
    "busybox": "busybox-static",
    "curl": "curl",
    "docker-registry": "docker-registry",
    "dockerd": "docker.io",
    "gcc": "gcc",
    "ip": "iproute2",
    "iptables": "iptables",
    "ping": "iputils-ping",
    "python3": "python3",
    "sshd": "openssh-server",
    "tini": "tini",
}


def missing():
    """What this machine lacks to run a lab."""
    packages = [package for program, package in NEEDS.items() if not shutil.which(program, path=PATH)]
    return ["root"] * (os.geteuid() != 0) + packages


class Lab:
    """Use it as a context manager. Hosts see lab.folder at the same path, and all users may read it."""

    def __enter__(self):
        self.hosts = {}
        self._subnets = itertools.count()
        with ExitStack() as self._stack:
            self.folder = self._stack.enter_context(_claim_folder())
            self.outside = self._keep(Namespace(self.folder / "outside"))
            self.outside.ip(
                "link add lan type bridge", f"address add {OUTSIDE}/24 dev lan", "link set lan up"
            )
            self._start_registry()
            with self.outside.network():
                self.hub = self._stack.enter_context(Hub(OUTSIDE, 8080))
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _keep(self, namespace):
        self._stack.callback(namespace.close)
        return namespace

    def _start_registry(self):
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "registry")}},
            # Ollama's pull wants a Location header on every answer.
            "http": {"addr": REGISTRY, "headers": {"Location": ["#"]}},
        }
        path = self.folder / "registry.json"
        path.write_text(json.dumps(settings))
        self.outside.daemon("registry", ["docker-registry", "serve", path], "listening on")

    def image(self, name):
        """Publishes "engine" (the scripted stand-in), "llama.cpp" or "vllm", and returns its reference."""
        return images.publish(name, self.folder / "registry", REGISTRY)

    def host(self, name, machine=None, *, gpus=None, docker=True, docker_group=True):
        """Starts a host.

        machine(root) lays out firmware and other files under root, which become the host's /etc, /sys, /proc,
        /dev, /run, /usr and /opt entries, and returns variables for every command, over SSH too.
        gpus, {UUID: name}, are what Docker can hand to a container; with none, there is no GPU hook.
        """
        number = len(self.hosts) + 2
        options = [f"--cgroup-parent=/{self.folder.name}/{name}", f"--insecure-registry={OUTSIDE}/24"]
        host = Host(
            self.folder / "hosts" / name,
            f"10.200.0.{number}",
            machine,
            gpus=gpus or {},
            docker_group=docker_group,
            dockerd_options=options,
        )
        self.hosts[name] = self._keep(host)
        host.env["HF_ENDPOINT"] = self.hub.url
        host.uplink = self._attach(host, "eth0", "lan", 1500)
        host.ip(f"address add {host.address}/24 dev eth0")
        names = "".join(f"{other.address} {other.name}\n" for other in self.hosts.values())
        for other in self.hosts.values():
            other.write("/etc/hosts", f"127.0.0.1 localhost\n{names}", user="root")
        host.start_sshd()
        if docker:
            host.start_docker()
        return host

    def rails(self, near, far, ports=SPARK_PORTS, *, far_ports=None, mtu=9000):
        """Cables two hosts port to port. The lab's Nth rail is 10.77.N.0/30: near is .1 and far is .2."""
        links = []
        for near_port, far_port in zip(ports, far_ports or ports, strict=True):
            subnet = f"10.77.{next(self._subnets)}"
            links.append(Link.between(near, near_port.netdev, far, far_port.netdev, mtu))
            plug(near, near_port, f"{subnet}.1/30")
            plug(far, far_port, f"{subnet}.2/30")
        return links

    def switch(self, hosts, port=SPARK_PORTS[0], *, mtu=9000):
        """Cables one port of each host to a new switch, on 10.77.N.0/24 from .1 up; one link for each."""
        number = next(self._subnets)
        bridge = f"switch{number}"
        self.outside.ip(f"link add {bridge} type bridge", f"link set {bridge} up")
        links = []
        for position, host in enumerate(hosts, 1):
            links.append(self._attach(host, port.netdev, bridge, mtu))
            plug(host, port, f"10.77.{number}.{position}/24")
        return links

    def _attach(self, host, interface, bridge, mtu):
        socket = f"{bridge}-{list(self.hosts).index(host.name)}"
        link = Link.between(self.outside, socket, host, interface, mtu)
        self.outside.ip(f"link set {socket} master {bridge}")
        return link


@contextmanager
def _claim_folder():
    """A folder of our own, locked for as long as we live. Folders that nobody holds are swept first."""
    LABS.mkdir(exist_ok=True)
    with ExitStack() as held:
        with FileLock(LABS / "sweep.lock"):
            for other in LABS.glob("nemoclaw-*"):
                with suppress(BlockingIOError, FileNotFoundError), _locked(other):
                    _remove(other)
            folder = Path(tempfile.mkdtemp(prefix="nemoclaw-", dir=LABS))
            held.enter_context(_locked(folder))
        held.callback(_remove, folder)
        folder.chmod(0o755)
        yield folder


@contextmanager
def _locked(folder):
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


def _remove(folder):
    cgroups = Path("/sys/fs/cgroup")
    for top in [*cgroups.glob(folder.name), *cgroups.glob(f"*/{folder.name}")]:
        for group, _, _ in os.walk(top, topdown=False):
            Path(group).rmdir()
    shutil.rmtree(folder)
