"""The models are judged by stock perf alone, before our programs are judged by them."""

from tests.guest.guest import Guest, on
from tests.guest.kernel import ALL
from tests.guest.truth import perf_paths, true_paths

RECORD = "perf record -N --no-bpf-event"


@on(*ALL)
def test_perf_finds_the_true_path_of_a_thread(guest: Guest) -> None:
    steps = "cpu=0 first=5000 cpu=1 second=1001 sleep=1 plugin=7"
    guest.run(f"{RECORD} -e {guest.pmu}//u --per-thread --sample-cpu workload {steps}")
    assert perf_paths(guest, guest.get("perf.data")) == true_paths(guest)


@on(*ALL)
def test_perf_tells_threads_and_processes_apart(guest: Guest) -> None:
    steps = "thread=2 cpu=0 first=3000 child=2 cpu=1 second=2000 third=1000 join"
    guest.run(f"{RECORD} -e {guest.pmu}//u workload {steps}")
    assert perf_paths(guest, guest.get("perf.data")) == true_paths(guest)
