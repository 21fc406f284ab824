"""A test host: its own files, users, sshd and Docker Engine, on this machine's kernel."""

import json
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from tests import assets
from tests.lab.namespace import HOMES, Link, Namespace
from tests.standins.engine import Script

HERE = Path(__file__).parent
HOOK = "usr/local/bin/nvidia-container-runtime-hook"
TESTER = 2000
DOCKER_ROOT = "/var/lib/docker"


class Host(Namespace):
    """Commands run as the user tester unless told otherwise. Make one with Lab.host()."""

    user = "tester"
    home = Path(HOMES["tester"])
    uplink: Link

    def __init__(self, folder, address, machine, *, gpus, docker_group, dockerd_options):
        self.name, self.address = folder.name, address
        self._dockerd_options = dockerd_options
        self._dockerd = self._sshd = None
        self._scripts = {}
        self._disks = set()
        self.root = folder / "root"
        self.root.mkdir(parents=True)
        self._machine_env = machine(self.root) if machine else {}
        self._lay_out_system(docker_group)
        self._put("run/standin/gpus.json", json.dumps([{"uuid": key, "name": gpus[key]} for key in gpus]))
        self._put("run/standin/gpu-failure", "")
        self._put("run/standin/gpu-requests", "")
        if gpus:
            shutil.copy(assets.REPO / "tests/standins/gpu_hook.py", self.root / HOOK)
        ours = sorted({str(assets.REPO), sys.prefix, sys.base_prefix})
        super().__init__(folder, [HERE / "host.sh", folder, *(p for p in ours if not p.startswith("/usr"))])
        self.env |= self._machine_env

    def _lay_out_system(self, docker_group):
        users = [
            line
            for line in Path("/etc/passwd").read_text().splitlines()
            if line.startswith(("root:", "sshd:"))
        ]
        self._put("etc/passwd", "\n".join([*users, f"tester:*:{TESTER}:{TESTER}::{self.home}:/bin/bash\n"]))
        self._put("etc/group", f"root:x:0:\ntester:x:{TESTER}:\ndocker:x:2001:{'tester' * docker_group}\n")
        self._put("etc/machine-id", f"{uuid.uuid4().hex}\n")
        self._put("etc/hosts", "127.0.0.1 localhost\n")
        self._put("etc/resolv.conf", "")
        home = self.root / "home/tester"
        home.mkdir(parents=True, exist_ok=True)
        shutil.chown(home, TESTER, TESTER)
        for folder in ("usr/local/bin", "usr/local/sbin"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / "usr/local/bin/nemoclaw").symlink_to(Path(sys.prefix, "bin/nemoclaw"))
        shutil.copy(HERE / "runc.sh", self.root / "usr/local/sbin/runc")

    def _put(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    # Commands and files

    def nemoclaw(self, *args, **options):
        """Runs the product from this checkout. Any exit code is the test's to judge."""
        return self.run(["nemoclaw", *args], check=False, **options)

    def docker(self, *args, **options):
        """Runs the docker command as root, and returns its output."""
        return self.run(["docker", *args], user="root", **options).stdout.strip()

    def inspect(self, container):
        return json.loads(self.docker("container", "inspect", container))[0]

    def path(self, path):
        """Where the test can read a file of this host; a relative path starts in tester's home."""
        return Path(f"/proc/{self.pid}/root{self.home / path}")

    def write(self, path, text, *, user=None, mode=0o644):
        """Replaces a file in one step, and makes its folders."""
        replace = 'mkdir -p "${2%/*}" && cat > "$2.new" && chmod "$1" "$2.new" && mv -f "$2.new" "$2"'
        self.run(["sh", "-c", replace, "sh", f"{mode:o}", self.home / path], user=user, input=text)

    def small_disk(self, path, size):
        """Puts an empty filesystem of size bytes on a folder. Called again, it resizes that filesystem."""
        path = self.home / path
        if path in self._disks:
            self.run(["mount", "-o", f"remount,size={size}", path], user="root")
            return
        self._disks.add(path)
        owner = "tester" if path.is_relative_to(self.home) else "root"
        under_docker = str(path) == DOCKER_ROOT and self._dockerd
        if under_docker:
            self.stop_docker()
        self.run(["mkdir", "-p", path], user=owner)
        uid = TESTER if owner == "tester" else 0
        self.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size},uid={uid},gid={uid},mode=755", "disk", path],
            user="root",
        )
        if under_docker:
            self.start_docker()

    # Docker and its stand-ins

    def start_docker(self):
        self._dockerd = self.daemon("dockerd", ["dockerd", *self._dockerd_options], "API listen on")

    def stop_docker(self):
        self._dockerd.terminate()
        self._dockerd.wait()
        self._dockerd = None

    def restart_docker(self):
        self.stop_docker()
        self.start_docker()

    def script(self, when="", **behaviour):
        """Scripts the stand-in engines whose command line holds the words when, running ones included.

        The behaviours are the fields of tests.standins.engine.Script; with none, all goes well again.
        """
        Script(**behaviour)
        self._scripts[when] = behaviour
        self.write("/run/standin/scripts.json", json.dumps(self._scripts), user="root")

    def break_gpu_hook(self, message="initialization error: load library failed: libnvidia-ml.so.1"):
        """Makes every container that asks for a GPU fail to start; an empty message mends the hook."""
        self.write("/run/standin/gpu-failure", message, user="root")

    def gpu_requests(self):
        """What each start of a GPU container asked for: "all", or indexes or UUIDs joined by commas."""
        return self.path("/run/standin/gpu-requests").read_text().split()

    # SSH

    def stop_sshd(self):
        """Connections that are open stay so."""
        if self._sshd:
            self._sshd.terminate()
            self._sshd.wait()

    def start_sshd(self, port=22, *, same_key=False):
        """Starts sshd, or starts it anew, with a host key that nobody has seen unless told otherwise."""
        self.stop_sshd()
        self.ssh_port = port
        key = self.folder / "host_key"
        if not same_key:
            key.unlink(missing_ok=True)
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
        self.host_key = key.with_suffix(".pub").read_text().strip()
        settings = ["PidFile none", "PasswordAuthentication no", "Subsystem sftp internal-sftp"]
        if self._machine_env:
            settings.append(
                "SetEnv " + shlex.join(f"{name}={value}" for name, value in self._machine_env.items())
            )
        argv = ["/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", "-h", key, "-p", port]
        self._sshd = self.daemon("sshd", [*argv, *(f"-o{setting}" for setting in settings)], "listening on")

    def trust(self, peer, *, names=None, hashed=False):
        """Lets tester log in to peer, and knows peer's key under names: by default its name and addresses."""
        if not self.path(".ssh/id_ed25519").exists():
            self.run(
                ["sh", "-c", "mkdir -p -m 700 .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519"]
            )
        authorize = "mkdir -p -m 700 .ssh && cat >> .ssh/authorized_keys"
        peer.run(["sh", "-c", authorize], input=self.path(".ssh/id_ed25519.pub").read_text())
        names = [peer.name, *peer.addresses()] if names is None else names
        spelling = "{}" if peer.ssh_port == 22 else f"[{{}}]:{peer.ssh_port}"
        lines = "".join(f"{spelling.format(name)} {peer.host_key}\n" for name in names)
        self.run(["tee", "-a", ".ssh/known_hosts"], input=lines)
        if hashed:
            self.run(["sh", "-c", "ssh-keygen -H && rm .ssh/known_hosts.old"])

    def addresses(self):
        """This host's addresses on its uplink and its rails."""
        links = json.loads(self.run(["ip", "-j", "-4", "address", "show", "type", "veth"]).stdout)
        return [address["local"] for link in links for address in link.get("addr_info", ())]
