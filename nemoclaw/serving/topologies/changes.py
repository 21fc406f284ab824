"""Says how the rails differ from those that a plan was made for."""

from collections.abc import Iterator

from nemoclaw.serving.topologies.cluster import Cluster

_WORDS = {
    "netdev": "name",
    "rdma_device": "RDMA device",
    "verbs_device": "verbs device",
    "mac": "MAC address",
    "address": "address",
    "subnet": "subnet",
    "gid_index": "RoCE v2 GID index",
}


def changes(planned: Cluster, found: Cluster) -> Iterator[str]:
    for then, now in zip(planned.members, found.members, strict=True):
        for old, new in zip(then.rails, now.rails, strict=True):
            for field, words in _WORDS.items():
                if (before := getattr(old, field)) != (after := getattr(new, field)):
                    yield f"the {words} of {old.netdev} on {then.node} is {after}, and was {before}"
