"""Linux's list format for sets of CPUs, such as `0-3,8`."""

import re
from collections.abc import Iterable

from driver.base import DriverError

CpuSet = frozenset[int]

HIGHEST = 65_535  # Far past any kernel's limit; keeps "0-99999999999" from filling the memory.


def parse(text: str) -> CpuSet:
    ranges = []
    for part in map(str.strip, text.split(",")) if text.strip() else ():
        match = re.fullmatch(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", part)
        if not match:
            raise DriverError(f'"{part[:40]}" is not a CPU number or a range; write a list such as "2-5,8"')
        first, last = int(match[1]), int(match[2] or match[1])
        if first > last:
            raise DriverError(f'the range "{part}" runs backwards; write "{last}-{first}"')
        if last > HIGHEST:
            raise DriverError(f"there is no CPU {last}; the highest possible number is {HIGHEST}")
        ranges.append((first, last))
    cpus: list[int] = []
    for first, last in sorted(ranges):  # Each CPU comes once, however many ranges overlap.
        cpus += range(max(first, cpus[-1] + 1) if cpus else first, last + 1)
    return frozenset(cpus)


def parse_mask(text: str) -> CpuSet:
    mask = int(text.strip().replace(",", "") or "0", 16)
    return frozenset(bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def show(cpus: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
