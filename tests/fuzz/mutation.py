"""Seeded damage to bytes, text and JSON, and the loop that holds a parser to a result or an error of ours."""

import copy
import json
import os
import random
import traceback

from nemoclaw.errors import NemoclawError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
_DEEP = "[" * 100_000
_WORDS = [
    *"\0\n\r\t /:.,=-_%~@[]{}\"'\\$²٣é\x1b\udc80\u2028",
    *("", "..", "://", "--", "9" * 5000, "-1", "1e999", "NaN", "~nobody-at-all", "%h", "\\ud800"),
]
_VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    2**63,
    10**400,
    "",
    "x",
    "\ud800",
    "\0",
    "9" * 5000,
    [],
    {},
    [[]],
    [None],
    ["x"],
    {"x": None},
]
_PIECES = [b"\0", b"\xff", b"\x80", b"\xff" * 4, b"\xff" * 8, b"\0" * 8, b"\x7f", b"\1", b"\x09", b"\x0e"]


def text(seed, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(seed))
        seed = seed[:at] + rng.choice(_WORDS) + seed[at + rng.choice((0, 0, 1, 4, len(seed))) :]
    return seed


def binary(seed, rng):
    for _ in range(rng.randint(1, 3)):
        at, piece = rng.randint(0, len(seed)), rng.choice([*_PIECES, rng.randbytes(1)])
        seed = seed[:at] + piece + seed[at + rng.choice((len(piece),) * 8 + (0, len(seed))) :]
    return seed


def value(seed, rng):
    """A copy with one value, at any depth, removed, replaced or misspelt."""
    root = [copy.deepcopy(seed)]
    holder, key = rng.choice(list(_places(root)))
    if holder is not root and rng.random() < 0.15:
        del holder[key]
    elif isinstance(holder[key], str) and rng.random() < 0.4:
        holder[key] = text(holder[key], rng)
    else:
        holder[key] = rng.choice(_VALUES)
    return root[0]


def document(seed, rng):
    """The bytes of a JSON value that is damaged as a value, as bytes, or by depth."""
    kind = rng.random()
    if kind < 0.8:
        return json.dumps(value(seed, rng)).encode()
    if kind < 0.97:
        return binary(json.dumps(seed).encode(), rng)
    return json.dumps(seed).replace("{", f'{{"deep": {_DEEP}', 1).encode()


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def survives(parse, damage, *seeds, allowed=NemoclawError):
    """Some damage must be harmless, or the seeds never got past the parser's first check."""
    faults, accepted = {}, 0
    for number in range(ROUNDS):
        rng = random.Random(number)
        given = damage(rng.choice(seeds), rng)
        try:
            parse(given)
            accepted += 1
        except allowed:
            pass
        except Exception as error:
            faults.setdefault(_origin(error), f"round {number}: {error!r:.150} from {given!r:.150}")
    assert not faults, "\n".join(f"{place} {fault}" for place, fault in faults.items())
    assert accepted


def _origin(error):
    frames = [it for it in traceback.extract_tb(error.__traceback__) if "/nemoclaw/" in it.filename]
    return f"{frames[-1].filename.rpartition('/nemoclaw/')[2]}:{frames[-1].lineno}" if frames else "the test"
