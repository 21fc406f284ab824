"""Writes everything that is generated from the catalog's sources, or checks that it is current."""

import argparse
import sys

from nemoclaw.catalog.generated import generate, outdated
from nemoclaw.catalog.loader import PACKAGED
from nemoclaw.errors import NemoclawError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m nemoclaw.catalog", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if anything differs")
    check = parser.parse_args().check
    try:
        files = generate(PACKAGED, PACKAGED.parents[1] / "docs")
    except NemoclawError as error:
        print(error.message, error.hint, sep="\n", file=sys.stderr)
        return 1
    stale = outdated(files)
    for path in stale:
        if check:
            print(f"{path} differs from its sources; run `{parser.prog}`.", file=sys.stderr)
        else:
            path.parent.mkdir(exist_ok=True)
            path.write_text(files[path], "utf-8")
            print(f"Wrote {path}")
    return 1 if check and stale else 0


if __name__ == "__main__":
    sys.exit(main())
