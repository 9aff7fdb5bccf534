"""Trace leaves the hardware twice a second, even where its thread is never switched out."""

import pytest

from tests.guest.guest import Guest, on
from tests.guest.kernel import ALL
from tests.guest.recording import check_both, check_decode, until
from tests.guest.truth import true_paths

SPIN = "kernel=5000000 "  # which is not traced
# All else stays on CPU 0, and the scheduler never takes CPU 1 from a real-time thread.
ALONE = """
    limit=/proc/sys/kernel/sched_rt_runtime_us; before=$(cat $limit)
    trap "echo $before >$limit" EXIT; echo -1 >$limit; taskset -p 1 $$
"""


@on(*ALL)
@pytest.mark.parametrize(
    "options, start",
    [("", "child=1002"), ("--per-thread --filter 'filter first'", "")],
    ids=["inherited", "filtered"],
)
def test_sigkill_spares_the_trace_of_a_busy_thread(guest: Guest, options: str, start: str) -> None:
    steps = f"cpu=1 realtime {start} first=3000 say=ran {SPIN * 1000}"
    guest.run(f"""{ALONE}
        {guest.recorder} {options} workload {steps} &
        {until("ran")}; sleep 1.5; kill -KILL $! $(pidof workload)
    """)
    check_decode(guest.get("perf.data"), true_paths(guest, "first"), "--symfs", guest.root)


@on(*ALL)
def test_nothing_is_missed_or_repeated(guest: Guest) -> None:
    steps = " ".join(f"first={100 + turn} {SPIN}" for turn in range(40))
    done = guest.run(f"{ALONE}{guest.recorder} workload cpu=1 realtime {steps}")
    assert "nothing lost" in done.stderr
    check_both(guest, "first")
