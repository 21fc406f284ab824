"""The qualifications on lab hosts: MTU, carrier, routes, neighbours and frames are the kernel's own."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests.lab import dgx
from tests.lab.lab import Lab
from tests.lab.namespace import wait_for
from tests.lab.rails import SPARK_PORTS, SPARK_SECOND_PORTS, STATION_PORTS

pytestmark = pytest.mark.lab

SINGLE_STATION = "vllm.dgx-station-gb300.single.nemotron-3-ultra-550b-a55b-nvfp4"


@pytest.fixture(scope="module", params=[dgx.sparks, dgx.stations])
def pair(request):
    with Lab() as lab:
        yield request.param(lab)


def plan(host, *arguments, expect=0):
    done = host.nemoclaw("plan", "--json", *arguments)
    assert done.returncode == expect, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(cluster):
    error = plan(cluster.head, *cluster.intent, expect=2)["error"]
    assert error["code"] == "no_preset_fits"
    return error["message"]


def ports_of(cluster):
    return STATION_PORTS if cluster.preset == dgx.DUAL_STATION else SPARK_PORTS


@contextmanager
def meanwhile(host, change, undo):
    host.run(["sh", "-ec", change], user="root")
    try:
        yield
    finally:
        host.run(["sh", "-ec", undo], user="root")


def sysfs(path, value):
    return f"cp {path} /tmp/was; echo '{value}' > {path}", f"cat /tmp/was > {path}"


def test_a_sound_pair_qualifies_with_what_its_ports_really_hold(pair):
    answer = plan(pair.head, *pair.intent)
    for host, member in zip(pair.hosts, answer["plan"]["settings"]["members"], strict=True):
        assert {end["netdev"] for end in member["rails"]} == {port.netdev for port in ports_of(pair)}
        for end in member["rails"]:
            assert end["mac"] == host.run(["cat", f"/sys/class/net/{end['netdev']}/address"]).stdout.strip()
            assert (end["address"] in host.addresses(), end["gidIndex"]) == (True, 3)


RDMA = "/sys/class/infiniband/{rdma}/ports/1"
# On b: the change, its undoing, and the words. The first rail is 10.77.0.0/30, and a's uplink 10.200.0.2.
FAULTS = {
    "MTU": ("ip link set {dev} mtu 1500", "ip link set {dev} mtu 9000", "{dev} on b has MTU 1500, but needs"),
    "carrier": ("ip link set {dev} down", "ip link set {dev} up", "{dev} on local has no carrier"),
    "no route": (
        "ip route add unreachable 10.77.0.1",
        "ip route del unreachable 10.77.0.1",
        "{dev} on b has no route to 10.77.0.1 ({dev} on local)",
    ),
    "another way": (
        "ip route add 10.77.0.1 via 10.200.0.2",
        "ip route del 10.77.0.1",
        "{dev} on b has a route via 10.200.0.2 over eth0 from 10.200.0.3 to 10.77.0.1",
    ),
    "a narrow route": (
        "ip route add 10.77.0.1 dev {dev} mtu lock 1500",
        "ip route del 10.77.0.1",
        "{dev} on b reaches 10.77.0.1 ({dev} on local) with small frames only",
    ),
    "a wrong neighbour": (
        "ip neighbor replace 10.77.0.1 lladdr 02:00:00:00:00:09 dev {dev}",
        "ip neighbor del 10.77.0.1 dev {dev}",
        "{dev} on b finds the MAC address 02:00:00:00:00:09 at 10.77.0.1",
    ),
    "a firewall": (
        "iptables -I INPUT -i {dev} -j DROP",
        "iptables -D INPUT -i {dev} -j DROP",
        "{dev} on local gets no answer from 10.77.0.2 ({dev} on b)",
    ),
    "a /24": (
        "ip address flush dev {dev}; ip address add 10.77.0.2/24 dev {dev}",
        "ip address flush dev {dev}; ip address add 10.77.0.2/30 dev {dev}",
        "{dev} on b has 10.77.0.2/24, but needs one host address in a private /30.",
    ),
    "speed": (*sysfs("/sys/class/net/{dev}/speed", 100000), "{dev} on b runs at 100,000 Mb/s"),
    "state": (*sysfs(f"{RDMA}/state", "2: INIT"), "{dev} on b is INIT"),
    "link layer": (*sysfs(f"{RDMA}/link_layer", "InfiniBand"), "{dev} on b is in InfiniBand mode"),
    "RoCE v1": (*sysfs(f"{RDMA}/gid_attrs/types/3", "IB/RoCE v1"), "{dev} on b has no RoCE v2 GID"),
    "a VLAN's GID": (*sysfs(f"{RDMA}/gid_attrs/ndevs/3", "vlan7"), "{dev} on b has no RoCE v2 GID"),
    "card": (*sysfs("/sys/class/net/{dev}/device/device", "0x101d"), "{dev} (PCI id 15b3:101d, no ConnectX"),
    "verbs": (
        "mv /dev/infiniband/uverbs0 /dev/away",
        "mv /dev/away /dev/infiniband/uverbs0",
        "{dev} on b has no verbs device",
    ),
    "ping": ("chmod -x /usr/bin/ping", "chmod +x /usr/bin/ping", "Node b has no ping"),
}


# Both kinds are read by the same code, so Stations repeat only the main ones.
CASES = [(dgx.sparks, it) for it in FAULTS]
CASES += [(dgx.stations, it) for it in ("MTU", "another way", "a narrow route", "a wrong neighbour")]


@pytest.mark.parametrize(("pair", "fault"), CASES, indirect=["pair"], scope="module")
def test_a_fault_on_the_peer_is_named(pair, fault):
    port = ports_of(pair)[0]
    change, undo, words = (text.format(dev=port.netdev, rdma=port.rdma_device) for text in FAULTS[fault])
    with meanwhile(pair.hosts[1], change, undo):
        assert words in refusal(pair)


def test_earlyoom_stops_sparks_only(pair):
    peer = pair.hosts[1]
    peer.run(["cp", "/usr/bin/cat", "/tmp/earlyoom"])
    with peer.popen(["/tmp/earlyoom"], stdin=subprocess.PIPE):  # it ends with its input
        wait_for(
            lambda: "earlyoom" in peer.run(["sh", "-c", "cat /proc/[0-9]*/comm"], check=False).stdout, 60
        )
        if pair.preset == dgx.DUAL_SPARK:
            assert "Node b runs earlyoom" in refusal(pair)
        else:
            assert plan(pair.head, *pair.intent)["selection"]["preset"] == pair.preset


def test_clones_with_one_machine_id_are_two_nodes(pair):
    pair.hosts[1].write("/etc/machine-id", pair.head.path("/etc/machine-id").read_text(), user="root")
    assert [node["node"] for node in plan(pair.head, *pair.intent)["plan"]["nodes"]] == ["local", "b"]


def test_a_peer_without_a_preset_is_refused_with_its_name(pair):
    assert plan(pair.head, *pair.peers, expect=2)["error"]["hint"] == f"Add --preset {pair.preset}."


def test_sparks_qualify_on_different_qsfp_ports(lab):
    pair = dgx.sparks(lab, far_ports=SPARK_SECOND_PORTS)
    nodes = plan(pair.head, *pair.intent)["plan"]["nodes"]
    names = [node["services"][0]["environment"]["NCCL_SOCKET_IFNAME"] for node in nodes]
    assert names == ["enP2p1s0f0np0", "enP2p1s0f1np1"]


def test_cables_that_cross_the_subnets_are_found_although_pings_pass(lab):
    pair = dgx.stations(lab)
    peer, ports = pair.hosts[1], [f"/sys/class/infiniband/mlx5_{it}/ports/1/gids/3" for it in (0, 1)]
    peer.ip("address flush dev cx8a", "address flush dev cx8b")
    peer.ip("address add 10.77.1.2/30 dev cx8a", "address add 10.77.0.2/30 dev cx8b")
    peer.run(["sh", "-ec", 'mv "$0" "$0.x"; mv "$1" "$0"; mv "$0.x" "$1"', *ports], user="root")
    assert "cx8a on local finds the MAC address" in refusal(pair)


def test_eight_sparks_need_a_switch_that_joins_every_pair_with_jumbo_frames(lab):
    eight = dgx.sparks(lab, 8)
    members = plan(eight.head, *eight.intent)["plan"]["settings"]["members"]
    assert [member["rails"][0]["address"] for member in members] == [f"10.77.0.{n}" for n in range(1, 9)]
    with meanwhile(lab.outside, "ip link set switch0-4 mtu 1500", "ip link set switch0-4 mtu 9000"):
        assert "reaches 10.77.0.5 (enp1s0f0np0 on e) with small frames only" in refusal(eight)
    lab.outside.ip(*(f"link set switch0-{port} type bridge_slave isolated on" for port in (6, 7)))
    message = refusal(eight)
    assert "enp1s0f0np0 on g gets no answer from 10.77.0.8 (enp1s0f0np0 on h)" in message
    assert "on local" not in message


def test_express_uses_the_far_end_of_a_rail_only_if_it_is_trusted_and_qualifies(lab):
    head, peer = (dgx.dgx(lab, name, "station") for name in "ab")
    lab.rails(head, peer, STATION_PORTS)

    def express(*more):
        answer = plan(head, "--express", *more)
        return answer["selection"]["preset"], " ".join(answer["notices"])

    head.trust(peer, names=["b"])
    quiet = peer.log("sshd")
    assert express()[0] == SINGLE_STATION
    assert peer.log("sshd") == quiet

    head.trust(peer, names=["10.77.1.2"], hashed=True)
    preset, notices = express()
    assert preset == dgx.DUAL_STATION
    assert "found a trusted Station at 10.77.1.2" in notices
    assert express("--station-deepseek")[0] == "vllm.dgx-station-gb300.single.deepseek-v4-flash"

    peer.ip("link set cx8a mtu 1500")
    preset, notices = express()
    assert preset == SINGLE_STATION
    assert "10.77.1.2 is not used" in notices
    assert "cx8a on 10.77.1.2 has MTU 1500" in notices
    assert "cx8a on b has MTU 1500" in plan(head, "--express", "--peer", "b", expect=2)["error"]["message"]
