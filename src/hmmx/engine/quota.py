"""A container's share of the processors. Linux shows a process all of them, whatever its share."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def cpu_quota(root: Path = Path("/")) -> int | None:
    """The least quota of this process's control groups, rounded up to whole processors."""
    quotas = []
    for folder in _control_groups(root):
        # Version 2 has one file for both numbers. With no quota, the first is "max" or -1.
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError, ZeroDivisionError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                quotas.append(math.ceil(int(quota) / int(period)))
    return min((quota for quota in quotas if quota > 0), default=None)


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of its groups and of all above them. A container may see its own as the top."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                top = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                path = Path(group.lstrip("/"))
                yield from (top / each for each in (path, *path.parents))
