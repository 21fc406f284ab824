"""Runs each benchmark module's `run`, and prints what it measured beside its target."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

modules = [
    it.name for it in pkgutil.iter_modules([str(Path(__file__).parent)]) if not it.name.startswith("_")
]
if unknown := set(sys.argv[1:]) - set(modules):
    sys.exit(f"There is no benchmark {unknown.pop()}. There are: {', '.join(modules)}.")
for name in sys.argv[1:] or modules:
    print(name, flush=True)
    for label, figure, target in import_module(f"benchmarks.{name}").run():
        print(f"  {label:<76} {figure:>9.2f}  {target}", flush=True)
