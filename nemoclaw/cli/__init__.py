"""Words in, pictures out."""

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from nemoclaw.serving.specs import Catalog


def main(arguments: Sequence[str] | None = None, catalog: "Catalog | None" = None) -> NoReturn:
    """Runs one command and exits. `catalog` takes the packaged one's place, for callers in Python."""
    # Imports make many objects and no garbage; collecting at the usual pace costs a tenth of a short command.
    gc.set_threshold(100_000)
    from nemoclaw.cli.program import run

    code = run(arguments, catalog)
    gc.freeze()  # spares the collection at exit
    raise SystemExit(code)
