"""A stand-in for the `ray` command: start and status, over real connections and with Ray's token rule.

Real Ray cannot run in the lab: it looks up a route to the internet when it starts.
"""

import argparse
import json
import os
import signal
import socket
import socketserver
import sys
import time
from pathlib import Path

CURRENT_CLUSTER = Path("/tmp/ray/ray_current_cluster")


def token():
    if os.environ.get("RAY_AUTH_MODE") == "disabled":
        return ""
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH", "~/.ray/auth_token")).expanduser()
    found = os.environ.get("RAY_AUTH_TOKEN") or (path.read_text().strip() if path.exists() else "")
    return found or sys.exit("AuthenticationError: Token authentication is enabled but no token was found.")


class Head(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True


class Caller(socketserver.StreamRequestHandler):
    """Tells a caller the cluster's nodes, and counts it among them for as long as it stays connected."""

    def handle(self):
        hello = json.loads(self.rfile.readline() or "{}")
        if hello.get("token") != token():
            return
        joining = [hello["node"]] if hello["node"] else []
        self.server.nodes += joining
        self.wfile.write(json.dumps(self.server.nodes).encode() + b"\n")
        self.rfile.read()
        for node in joining:
            self.server.nodes.remove(node)


def call(address, node=None, patience=0):
    host, _, port = address.rpartition(":")
    deadline = time.monotonic() + patience
    while True:
        head = socket.socket()
        head.bind((node["address"] if node else "", 0))
        if head.connect_ex((host, int(port))) == 0:
            break
        if time.monotonic() > deadline:
            sys.exit(f"ConnectionError: Failed to connect to GCS at address {address}.")
        time.sleep(0.02)
    head.sendall(json.dumps({"token": token(), "node": node}).encode() + b"\n")
    answer = head.makefile().readline() or sys.exit("AuthenticationError: the token was refused.")
    return head, json.loads(answer)


def start(args):
    node = {"address": args.node_ip_address, "gpus": args.num_gpus}
    token()
    if args.head:
        server = Head((args.node_ip_address, args.port), Caller)
        server.nodes = [node]
        address, stay = f"{args.node_ip_address}:{args.port}", server.serve_forever
    else:
        head, _ = call(args.address, node, patience=60)
        address, stay = args.address, lambda: head.recv(1)
    CURRENT_CLUSTER.parent.mkdir(exist_ok=True)
    CURRENT_CLUSTER.write_text(address)
    print("Ray runtime started.", flush=True)
    if not args.block:
        if os.fork():
            return
        os.closerange(0, 3)
    stay()
    sys.exit("Some Ray subprocesses exited unexpectedly.")


def status(args):
    if not (args.address or CURRENT_CLUSTER.exists()):
        sys.exit("ConnectionError: Could not find any running Ray instance.")
    _, nodes = call(args.address or CURRENT_CLUSTER.read_text())
    print("Active:", *(f" 1 node_{node['address']}" for node in nodes), sep="\n")
    print(f"Total Usage:\n 0.0/{sum(node['gpus'] for node in nodes):.1f} GPU")


def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # process 1 has no default action
    parser = argparse.ArgumentParser(prog="ray", allow_abbrev=False)
    parser.add_argument("--version", action="version", version="ray, version stand-in")
    parser.add_argument("command", choices=["start", "status"])
    parser.add_argument("--head", action="store_true")
    parser.add_argument("--block", action="store_true")
    parser.add_argument("--address", default=os.environ.get("RAY_ADDRESS"))
    parser.add_argument("--node-ip-address", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=6379)
    parser.add_argument("--num-gpus", type=int, default=0)
    args = parser.parse_known_args()[0]
    {"start": start, "status": status}[args.command](args)


if __name__ == "__main__":
    main()
