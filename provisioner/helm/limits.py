"""The defaults of the flags that bound Helm's processes. `--help` reads them, so this imports nothing."""

MEMORY_MIB = 1024
MOST_HOOK_WAITS = 128
