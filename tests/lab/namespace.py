"""A set of Linux namespaces that ends with the process that made it, and the links between such sets."""

import ctypes
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import urllib3

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
HOMES = {"root": "/root", "tester": "/home/tester"}
KINDS = ("--net", "--mount", "--uts", "--ipc", "--pid")


def wait_for(condition, seconds=30):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was still false after {seconds} s")
        time.sleep(0.02)
    return value


class Process(subprocess.Popen):
    """A command inside a namespace. Signals go to the command, since nsenter does not pass them on."""

    def send_signal(self, number):
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda: self.poll() is not None or psutil.Process(self.pid).children())
            if self.returncode is None:
                for command in psutil.Process(self.pid).children():
                    command.send_signal(number)


class Namespace:
    """Its own network (with no default route), mounts, host name and processes."""

    user = "root"

    def __init__(self, folder, setup=("true",)):
        self.folder = folder
        self.env = {}
        self._processes = []
        folder.mkdir(exist_ok=True)
        # Process 1 lives as long as our end of its stdin: however we die, everything inside dies too.
        init = '"$@" && ip link set lo up && echo up && exec tini -- cat'
        self._init = subprocess.Popen(
            ["unshare", *KINDS, "--fork", "--kill-child", "--mount-proc", "sh", "-c", init, "sh", *setup],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": PATH},
            start_new_session=True,
        )
        if not self._init.stdout.readline():
            self.close()
            raise RuntimeError(f"{folder.name} did not come up; the cause is on stderr")
        (first,) = psutil.Process(self._init.pid).children()
        self.pid = first.pid

    def popen(self, argv, *, user=None, env=None, cwd=None, **options):
        """Starts a command with a clean environment. Its output is piped, as text, unless told otherwise."""
        user = user or self.user
        login = {"PATH": PATH, "HOME": HOMES[user], "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
        enter = ["nsenter", f"--target={self.pid}", *KINDS]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        settle = ["env", "--default-signal", f"--chdir={cwd or HOMES[user]}"]
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        process = Process(
            [*enter, *become, *settle, *map(str, argv)],
            env={
                name: str(value)
                for name, value in (login | self.env | (env or {})).items()
                if value is not None
            },
            start_new_session=True,
            **pipes | options,
        )
        self._processes.append(process)
        return process

    def run(self, argv, *, check=True, input=None, timeout=300, **options):
        process = self.popen(argv, stdin=subprocess.PIPE, **options)
        done = subprocess.CompletedProcess(argv, None, *process.communicate(input, timeout))
        done.returncode = process.returncode
        self._processes.remove(process)
        assert not (check and done.returncode), (
            f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def daemon(self, name, argv, ready):
        """Starts a server as root, and waits until its log holds the words ready."""
        with (self.folder / f"{name}.log").open("w") as log:
            process = self.popen(argv, user="root", stdout=log, stderr=log)
        wait_for(lambda: ready in self.log(name) or process.poll() is not None, 120)
        assert process.poll() is None, f"{name} exited:\n{self.log(name)}"
        return process

    def log(self, name):
        """What "dockerd", "sshd" or "registry" has said since it last started."""
        return (self.folder / f"{name}.log").read_text()

    def ip(self, *commands):
        self.run(["ip", "-batch", "-"], user="root", input="\n".join(commands))

    @contextmanager
    def network(self):
        """Inside the block, this thread's new sockets and threads belong to this namespace's network."""
        setns = ctypes.CDLL(None, use_errno=True).setns

        def enter(handle):
            if setns(handle.fileno(), 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

        with (
            Path("/proc/thread-self/ns/net").open() as ours,
            Path(f"/proc/{self.pid}/ns/net").open() as theirs,
        ):
            enter(theirs)
            try:
                yield
            finally:
                enter(ours)

    def http(self, url, body=None, *, key=None, timeout=30):
        """A GET from inside, or a POST of body as JSON. Returns urllib3's response."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with self.network(), urllib3.PoolManager(retries=False, timeout=timeout) as pool:
            return pool.request("GET" if body is None else "POST", url, json=body, headers=headers)

    def close(self):
        with self._init:
            pass  # leaving closes its stdin and waits
        for process in self._processes:
            with process:
                pass


@dataclass(frozen=True)
class Link:
    """A veth pair. Each end is a namespace and the name of the interface in it."""

    ends: tuple[tuple[Namespace, str], tuple[Namespace, str]]

    @classmethod
    def between(cls, near, near_name, far, far_name, mtu):
        peer = f"peer name {far_name} mtu {mtu} netns {far.pid}"
        subprocess.run(
            f"ip link add {near_name} mtu {mtu} netns {near.pid} type veth {peer}".split(), check=True
        )
        link = cls(((near, near_name), (far, far_name)))
        link.mend()
        return link

    def cut(self):
        """Takes the first end down; the second loses its carrier, and its connections go silent."""
        namespace, name = self.ends[0]
        namespace.ip(f"link set {name} down")

    def mend(self):
        for namespace, name in self.ends:
            namespace.ip(f"link set {name} up")

    def throttle(self, bytes_per_second):
        """Limits both directions, packet headers included; None lifts the limit."""
        limit = ["pfifo"]
        if bytes_per_second:
            burst = max(bytes_per_second // 100, 1 << 17)
            limit = ["tbf", "rate", f"{bytes_per_second}bps", "burst", burst, "latency", "200ms"]
        for namespace, name in self.ends:
            namespace.run(["tc", "qdisc", "replace", "dev", name, "root", *limit], user="root")

    def bytes_carried(self):
        namespace, name = self.ends[0]
        rows = (
            line.split(":") for line in Path(f"/proc/{namespace.pid}/net/dev").read_text().splitlines()[2:]
        )
        counters = next(numbers.split() for interface, numbers in rows if interface.strip() == name)
        return int(counters[0]) + int(counters[8])
