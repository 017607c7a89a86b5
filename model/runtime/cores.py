"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _quotas(root: Path, membership: Path) -> Iterator[float]:
    """CPU quotas, in cores, of this process's control group and those above it (cgroup v2 and v1)."""
    groups = {"/"}
    with suppress(OSError):
        groups.update(line.split(":", 2)[2] for line in membership.read_text().splitlines())
    for group in {folder for path in map(Path, groups) for folder in (path, *path.parents)}:
        relative = str(group).lstrip("/")
        with suppress(OSError, ValueError):  # absent, or "max"
            quota, period = map(int, (root / relative / "cpu.max").read_text().split())
            yield quota / period
        with suppress(OSError, ValueError):
            quota, period = (
                int((root / "cpu" / relative / f"cpu.cfs_{n}_us").read_text()) for n in ("quota", "period")
            )
            if quota > 0:
                yield quota / period


def available_cores(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """The affinity mask, cut down to a container's CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min([allowed, *_quotas(root, membership)]))
