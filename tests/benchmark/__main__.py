"""`make benchmark`: runs the named parts, or all. docs/performance.md gives each one's method."""

import importlib
import sys

PARTS = ("driver", "diagnosis", "order", "migration", "large", "change", "isolation", "scale", "fleet")

for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"There is no benchmark {part!r}; choose from {', '.join(PARTS)}.")
    print(f"\n== {part}", flush=True)
    importlib.import_module(f"tests.benchmark.{part}").main()
