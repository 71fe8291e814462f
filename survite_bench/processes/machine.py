"""The cores and memory that this process really has, and a description of the machine."""

import platform
from pathlib import Path

import loky
import psutil

GB = 2**30
_WORKER_GB = 1.5


def usable_memory() -> int:
    """Bytes of memory, within the limits of any container or batch job (control groups 1 and 2)."""
    limits = [int(psutil.virtual_memory().total)]
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for level in (group, *group.parents):
            for file in (Path(level, "memory.max"), Path("memory", level, "memory.limit_in_bytes")):
                path = Path("/sys/fs/cgroup", file)
                if path.exists() and (text := path.read_text().strip()).isdigit():
                    limits.append(int(text))
    return min(limits)


def default_jobs(threads: int) -> int:
    """As many workers as fit in the cores that we may use and the memory that is free."""
    memory = min(usable_memory(), psutil.virtual_memory().available)
    return max(1, min(loky.cpu_count() // threads, int(memory / (_WORKER_GB * GB))))


def describe_machine() -> dict[str, str]:
    """Enough to tell whether two runs' timings can be compared. It holds no host name."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": models[0] if models else platform.processor() or platform.machine(),
        "cores": str(loky.cpu_count()),
        "memory": f"{usable_memory() / GB:.0f} GB",
        "system": f"{platform.system()} {platform.machine()}",
    }
