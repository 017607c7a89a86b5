import math
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from model.runtime.cgroups import Cgroups
from model.runtime.cores import available_cores
from model.runtime.memory import MIB, Budget, spare_memory
from tests.pictures import write_files


def test_a_budget_is_never_overspent():
    budget, spent, seen = Budget(10), [], []

    def spend(amount):
        with budget.claim(amount):
            spent.append(min(amount, 10))
            seen.append(sum(spent))
            time.sleep(0.001)
            spent.remove(min(amount, 10))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(spend, [3, 4, 99, 1, 7] * 20))
    assert (len(seen), max(seen)) == (100, 10)


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": b"50000 100000"},
        {"pods/cpu.max": b"100000 100000", "pods/ours/cpu.max": b"max 100000"},
        {"cpu/cpu.cfs_quota_us": b"100000\n", "cpu/cpu.cfs_period_us": b"100000\n"},
    ],
)
def test_a_cpu_quota_caps_the_cores(tmp_path, files):
    write_files(tmp_path, files | {"membership": b"0::/pods/ours\n"})
    assert available_cores(Cgroups(tmp_path, tmp_path / "membership")) == 1


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": b"8589934592\n"},
        {"pods/memory.max": b"8589934592", "pods/ours/memory.max": b"max"},
        {
            "memory/memory.limit_in_bytes": b"9223372036854771712",
            "memory/pods/ours/memory.limit_in_bytes": b"8589934592",
        },
    ],
)
def test_spare_memory_is_a_share_of_the_limit_less_what_is_in_use(tmp_path, files):
    cgroups = Cgroups(tmp_path, tmp_path / "membership")
    assert spare_memory(2, cgroups) == math.inf
    write_files(tmp_path, files | {"membership": b"0::/pods/ours\n"})
    assert spare_memory(2, cgroups) == pytest.approx(4096 * MIB - psutil.Process().memory_info().rss, abs=8 * MIB)
