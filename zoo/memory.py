"""How much memory a run may still take."""

from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_memory() -> int:
    """In bytes. A Slurm job or a container is held to its control group's limit, which psutil does not see."""
    free = [psutil.virtual_memory().available]
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for level in (group, *group.parents):
            for limit in (_GROUPS / level / "memory.max", _GROUPS / "memory" / level / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    free.append(int(limit.read_text()) - psutil.Process().memory_info().rss)
    return min(free)
