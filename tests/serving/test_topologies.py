"""Every check of the three qualifications, passed by a sound cluster and failed by one change to it."""

import msgspec
import pytest
from msgspec.structs import replace

from nemoclaw.records import to_json
from nemoclaw.serving.topologies.changes import changes
from nemoclaw.serving.topologies.direct import station_neighbours
from nemoclaw.serving.topologies.observed import NodeFabric, Port
from tests.lab.rails import SPARK_PORTS, SPARK_SECOND_PORTS, STATION_PORTS
from tests.serving.fabrics import (
    EIGHT,
    SPARKS,
    STATION,
    STATIONS,
    at,
    fabric,
    judge,
    sound,
    surveyed,
    with_port,
)

ALL, PAIRS = (STATIONS, SPARKS, EIGHT), (STATIONS, SPARKS)


def for_each(rows):
    return [pytest.param(id, *rest, id=f"{name}-{id}") for name, (ids, *rest) in rows.items() for id in ids]


def problems(*arguments, **keywords):
    verdict = judge(*arguments, **keywords)
    assert verdict.cluster is None
    assert all(fault.repair for fault in verdict.faults)
    return " ".join(verdict.problems)


@pytest.mark.parametrize(
    ("id", "speed", "links", "master"),
    [
        (STATIONS, 400_000, 4, "10.77.0.1"),
        (SPARKS, 200_000, 4, "10.77.1.1"),
        (EIGHT, 200_000, 56, "10.77.0.1"),
    ],
)
def test_a_sound_cluster_qualifies_with_every_link_tried_from_both_ends(id, speed, links, master):
    verdict = judge(id, sound(id))
    assert (verdict.faults, verdict.fabric.speed_mbps, verdict.fabric.mtu) == ((), speed, 9000)
    assert (len(set(verdict.links)), verdict.cluster.head.address) == (links, master)


# The qualifications, what changes on b's first port, and the words; {} is that port's name.
PORTS = {
    "no carrier": (
        ALL,
        {"carrier": False, "speed_mbps": 0},
        "{} on b has no carrier, but needs an ACTIVE link.",
    ),
    "not active": (ALL, {"state": "INIT"}, "{} on b is INIT, but needs an ACTIVE link."),
    "InfiniBand": (ALL, {"link_layer": "InfiniBand"}, "{} on b is in InfiniBand mode, but needs Ethernet."),
    "slow": ((STATIONS,), {"speed_mbps": 200_000}, "{} on b runs at 200,000 Mb/s, but needs 400,000."),
    "slower": ((SPARKS, EIGHT), {"speed_mbps": 100_000}, "{} on b runs at 100,000 Mb/s, but needs 200,000."),
    "small MTU": ((SPARKS, EIGHT), {"mtu": 8999}, "{} on b has MTU 8999, but needs at least 9000."),
    "default MTU": ((STATIONS,), {"mtu": 1500}, "{} on b has MTU 1500, but needs 9000."),
    "large MTU": ((STATIONS,), {"mtu": 9216}, "{} on b has MTU 9216, but needs 9000."),
    "odd MTU": ((EIGHT,), {"mtu": 9216}, "{} on b has MTU 9216, but needs 9000, as the others have."),
    "zero MAC": (ALL, {"mac": "00:00:00:00:00:00"}, "{} on b has the MAC address 00:00:00:00:00:00, but"),
    "multicast MAC": (ALL, {"mac": "01:00:5e:00:00:01"}, "01:00:5e:00:00:01, but needs a unicast one."),
    "the head's MAC": (
        ALL,
        {"mac": "02:00:00:00:00:01"},
        "02:00:00:00:00:01 with {} on a, but needs its own.",
    ),
    "no verbs": (ALL, {"verbs_device": None}, "{} on b has no verbs device, but needs a /dev/infiniband/"),
    "another card": (ALL, {"pci_id": "15b3:101d"}, "Node b has {} (PCI id 15b3:101d, no ConnectX-"),
    "no address": (ALL, {"addresses": ()}, "Node b has {} (no IPv4 address)"),
    "unplugged": (ALL, {"addresses": (), "carrier": False}, "Node b has {} (no link)"),
    "no GID": (PAIRS, {"addresses": at("10.77.0.2/30", ())}, "{} on b has no RoCE v2 GID, but needs one for"),
    "no GID on a switch": ((EIGHT,), {"addresses": at("10.77.0.2/24", ())}, "{} on b has no RoCE v2 GID"),
    "moved GID": (
        (STATIONS,),
        {"addresses": at("10.77.0.2/30", (4,))},
        "4 for {} on b, 3 for cx8b on b, but",
    ),
    "a /24": (
        PAIRS,
        {"addresses": at("10.77.0.2/24")},
        "{} on b has 10.77.0.2/24, but needs one host address",
    ),
    "not private": (PAIRS, {"addresses": at("192.0.2.2/30")}, "192.0.2.2/30, but needs one host address"),
    "link-local": (PAIRS, {"addresses": at("169.254.0.2/30")}, "in a private /30."),
    "the subnet's own": (
        PAIRS,
        {"addresses": at("10.77.0.0/30")},
        "10.77.0.0/30, but needs one host address",
    ),
    "broadcast": (PAIRS, {"addresses": at("10.77.0.3/30")}, "10.77.0.3/30, but needs one host address"),
    "two /30s": (PAIRS, {"addresses": at("10.77.0.2/30") + at("10.9.0.2/30")}, "10.9.0.2/30, but needs one"),
    "one subnet twice": (
        PAIRS,
        {"addresses": at("10.77.1.1/30")},
        "on b shares the subnet 10.77.1.0/30 with",
    ),
    "one device twice": (
        (STATIONS,),
        {"rdma_device": "mlx5_1"},
        "shares the RDMA device mlx5_1 with {} on b",
    ),
    "one function twice": ((SPARKS,), {"rdma_device": "roceP2p1s0f0"}, "shares the RDMA device roceP2p1s0f0"),
    "no far end": (PAIRS, {"addresses": at("10.9.0.2/30")}, "10.9.0.2/30 on {}"),
    "the head's address": (PAIRS, {"addresses": at("10.77.0.1/30")}, "needs 10.77.0.2/30 at the far end."),
    "another subnet": ((EIGHT,), {"addresses": at("10.9.0.2/24")}, "one ConnectX-7 port in 10.77.0.0/24."),
    "another prefix": ((EIGHT,), {"addresses": at("10.77.0.2/16")}, "Node b has {} (10.77.0.2/16), but"),
    "a taken address": ((EIGHT,), {"addresses": at("10.77.0.1/24")}, "the address 10.77.0.1 with {} on a"),
}


@pytest.mark.parametrize(("id", "change", "words"), for_each(PORTS))
def test_a_faulty_port_is_named_with_what_was_found_and_is_needed(id, change, words):
    fabrics = sound(id)
    assert words.format(fabrics["b"].ports[0].netdev) in problems(id, with_port(fabrics, "b", **change))


NODES = {
    "no ports": (ALL, {"ports": ()}, "Node b has no RDMA port, but needs exactly"),
    "no ping": (ALL, {"missing_programs": ("ping",)}, "Node b has no ping, but needs ip and ping"),
    "earlyoom": ((SPARKS, EIGHT), {"earlyoom": True}, "Node b runs earlyoom, but needs it stopped"),
    "one rail": ((SPARKS,), {"ports": fabric(SPARK_PORTS[:1], 2).ports}, "exactly two ConnectX-7 ports"),
    "both cables": ((SPARKS,), {"ports": fabric(SPARK_PORTS + SPARK_SECOND_PORTS, 2).ports}, "exactly two"),
    "three rails": ((STATIONS,), {"ports": fabric(STATION_PORTS * 2, 2).ports[:3]}, "two ConnectX-8 ports"),
    "two on the switch": ((EIGHT,), {"ports": fabric(SPARK_PORTS[:1], 2, 24).ports * 2}, "exactly one"),
}


@pytest.mark.parametrize(("id", "change", "words"), for_each(NODES))
def test_a_faulty_node_is_named(id, change, words):
    fabrics = sound(id)
    assert words in problems(id, fabrics | {"b": replace(fabrics["b"], **change)})


LINKS = {
    "no route": (ALL, {"device": None, "source": None}, "on b has no route to 10.77."),
    "another device": (ALL, {"device": "eth0"}, "on b has a route over eth0 from"),
    "a gateway": (ALL, {"gateway": "10.0.0.1"}, "on b has a route via 10.0.0.1 over"),
    "another source": (ALL, {"source": "10.0.0.2"}, "from 10.0.0.2 to 10.77."),
    "silence": (ALL, {"plain": False, "jumbo": False, "neighbour": None}, "on b gets no answer from 10.77."),
    "small frames": (ALL, {"jumbo": False}, "on a) with small frames only, but needs 9000 bytes to pass."),
    "a stranger": (ALL, {"neighbour": "02:00:00:00:09:09"}, "on b finds the MAC address 02:00:00:00:09:09"),
    "no neighbour": (ALL, {"neighbour": None}, "on b has no neighbour entry for 10.77."),
}


@pytest.mark.parametrize(("id", "amiss", "words"), for_each(LINKS))
def test_a_link_that_fails_from_one_end_only_is_enough(id, amiss, words):
    assert words in problems(id, sound(id), only=("b", "a"), **amiss)


def test_two_workers_must_reach_each_other_too():
    assert "on g gets no answer from 10.77.0.8" in problems(EIGHT, sound(EIGHT), only=("g", "h"), plain=False)


def test_a_head_in_the_wrong_subnet_is_the_one_named():
    (fault,) = judge(EIGHT, with_port(sound(EIGHT), "a", addresses=at("10.9.0.1/24"))).faults
    assert fault.where == "Node a"


def test_a_switch_on_public_addresses_does_not_qualify_and_its_faults_are_counted():
    fabrics = sound(EIGHT)
    for host, node in enumerate(fabrics, 1):
        fabrics = with_port(fabrics, node, addresses=at(f"192.0.2.{host}/24"))
    assert problems(EIGHT, fabrics).endswith("port in a private subnet. And 4 more.")


ALLOWED = {
    "a larger MTU": ((SPARKS,), lambda it: with_port(it, "b", mtu=9216)),
    "its own GID index": ((SPARKS,), lambda it: with_port(it, "b", addresses=at("10.77.0.2/30", (5,)))),
    "its own on a switch": ((EIGHT,), lambda it: with_port(it, "b", addresses=at("10.77.0.2/24", (5,)))),
    "a second address": (
        PAIRS,
        lambda it: with_port(it, "b", addresses=at("10.5.0.9/24") + at("10.77.0.2/30")),
    ),
    "the other QSFP port": ((SPARKS,), lambda it: it | {"b": fabric(SPARK_SECOND_PORTS, 2)}),
    "crossed rails": ((STATIONS,), lambda it: it | {"b": fabric(STATION_PORTS[::-1], 2)}),
    "earlyoom": ((STATIONS,), lambda it: it | {"b": replace(it["b"], earlyoom=True)}),
    "a second subnet": ((EIGHT,), lambda it: it | {"b": fabric(SPARK_PORTS, 2, 24)}),
    "an idle port": (
        (SPARKS,),
        lambda it: with_port(
            it | {"b": fabric(SPARK_PORTS + SPARK_SECOND_PORTS[:1], 2)}, "b", 2, addresses=()
        ),
    ),
}


@pytest.mark.parametrize(("id", "change"), for_each(ALLOWED))
def test_what_does_no_harm_qualifies_and_pairs_by_subnet(id, change):
    verdict = judge(id, change(sound(id)))
    assert verdict.faults == ()
    assert {link.near.subnet == link.far.subnet for link in verdict.links} == {True}


@pytest.mark.parametrize(("offered", "chosen"), [((1, 3, 5), 3), ((4, 5), 4)])
def test_stations_take_the_usual_gid_index_or_else_the_lowest(offered, chosen):
    fabrics = sound(STATIONS)
    for node, rail in (("a", 0), ("a", 1), ("b", 0), ("b", 1)):
        (address,) = fabrics[node].ports[rail].addresses
        fabrics = with_port(fabrics, node, rail, addresses=at(str(address), offered))
    assert {link.near.gid_index for link in judge(STATIONS, fabrics).links} == {chosen}


@pytest.mark.parametrize(
    ("ports", "neighbours"),
    [
        (fabric(STATION_PORTS, 1), ["10.77.0.2", "10.77.1.2"]),
        (fabric(STATION_PORTS, 2), ["10.77.0.1", "10.77.1.1"]),
        (fabric(STATION_PORTS, 1, 24), []),
        (fabric(STATION_PORTS[:1], 1), []),
        (fabric(SPARK_PORTS, 1), []),
        (NodeFabric(), []),
    ],
)
def test_only_the_far_ends_of_a_stations_rails_are_candidates(ports, neighbours):
    assert station_neighbours(ports) == neighbours


@pytest.mark.parametrize(
    "change",
    [
        {"netdev": "eth0,eth1"},
        {"netdev": "eth0\n"},
        {"rdmaDevice": "two words"},
        {"verbsDevice": "/dev/sda"},
        {"addresses": [{"address": "10.0.0.256", "prefix": 30, "gidIndexes": []}]},
        {"addresses": [{"address": "10.0.0.1.", "prefix": 30, "gidIndexes": []}]},
        {"addresses": [{"address": "10.0.0.1", "prefix": 33, "gidIndexes": []}]},
    ],
)
def test_a_peers_answer_must_be_names_and_addresses(change):
    port = to_json(sound(SPARKS)["b"].ports[0])
    assert msgspec.convert(port, Port)
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(port | change, Port)


def test_a_moved_gid_index_is_told_by_node_and_port():
    moved = with_port(sound(SPARKS), "b", addresses=at("10.77.0.2/30", (4,)))
    found = changes(judge(SPARKS, sound(SPARKS)).cluster, judge(SPARKS, moved).cluster)
    assert list(found) == ["the RoCE v2 GID index of enp1s0f0np0 on b is 4, and was 3"]


def test_an_artifact_names_its_machines_its_output_and_its_secret_handles():
    first, unqualified = surveyed(STATION, sound(STATIONS)).topologies
    renamed, _ = surveyed(STATION, with_port(sound(STATIONS), "b", netdev="rail0")).topologies
    assert (first.status, first.subject, first.secret_handles) == ("qualified", ("a", "b"), ("ray-token",))
    assert (unqualified.status, unqualified.output, unqualified.fabric) == ("unqualified", {}, None)
    assert renamed.subject_digest == first.subject_digest
    assert renamed.output_digest != first.output_digest
