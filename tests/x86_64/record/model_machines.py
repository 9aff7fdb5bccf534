"""Models of /sys on three Intel machines. They are written from the source of Linux 6.12
(arch/x86/events/intel/core.c and pt.c), and were not copied from hardware."""

import os
import re
from pathlib import Path

from tests.common.doctor.saved import PMUS, SavedMachine
from tests.support.programs import X86_RECORD, Word, run

CORE_FORMAT = {
    "event": "config:0-7",
    "umask": "config:8-15",
    "edge": "config:18",
    "pc": "config:19",
    "inv": "config:23",
    "cmask": "config:24-31",
    "offcore_rsp": "config1:0-63",
    "ldlat": "config1:0-15",
}
BIG_FORMAT = CORE_FORMAT | {"frontend": "config1:0-23"}
ARCHITECTURAL = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0"}
SKYLAKE = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"}
GOLDEN_COVE = {
    "mem-loads": "event=0xcd,umask=0x1,ldlat=3",
    "mem-stores": "event=0xcd,umask=0x2",
    "mem-loads-aux": "event=0x03,umask=0x82",
}
GRACEMONT = {"mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6"}
PT_BITS = {
    "pt": "0",
    "cyc": "1",
    "pwr_evt": "4",
    "fup_on_ptw": "5",
    "mtc": "9",
    "tsc": "10",
    "noretcomp": "11",
    "ptw": "12",
    "branch": "13",
    "mtc_period": "14-17",
    "cyc_thresh": "19-22",
    "psb_period": "24-27",
    "event": "31",
    "notnt": "55",
}
PT_CAPS = {
    "psb_cyc": "1",
    "ip_filtering": "1",
    "mtc": "1",
    "mtc_periods": "249",
    "cycle_thresholds": "3fff",
    "psb_periods": "3f",
    "num_address_ranges": "2",
    "ptwrite": "0",
    "power_event_trace": "0",
    "event_trace": "0",
    "tnt_disable": "0",
}


class IntelModel(SavedMachine):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(X86_RECORD, folder)
        self.write("proc/sys/kernel/perf_event_paranoid", -1)
        self._add("intel_pt", 10, {term: f"config:{bits}" for term, bits in PT_BITS.items()})
        self._fill("intel_pt/caps", PT_CAPS | {"ptwrite": "0" if name == "skylake" else "1"})
        if name == "skylake":
            self._add_core("cpu", 4, BIG_FORMAT | {"any": "config:21"}, SKYLAKE)
        elif name == "sapphire-rapids":
            self._add_core("cpu", 4, BIG_FORMAT, GOLDEN_COVE)
        else:
            assert name == "alder-lake"
            self._add_core("cpu_core", 4, BIG_FORMAT, GOLDEN_COVE)
            self._add_core("cpu_atom", 7, CORE_FORMAT, GRACEMONT)
            self.write(f"{PMUS}/cpu_core/cpus", 0)
            self.write(f"{PMUS}/cpu_atom/cpus", 1)

    def _fill(self, folder: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            self.write(f"{PMUS}/{folder}/{name}", text)

    def _add(self, pmu: str, number: int, terms: dict[str, str]) -> None:
        self.write(f"sys/devices/{pmu}/type", number)
        self.link(f"{PMUS}/{pmu}", f"sys/devices/{pmu}")
        self._fill(f"{pmu}/format", terms)

    def _add_core(
        self, pmu: str, number: int, terms: dict[str, str], events: dict[str, str]
    ) -> None:
        self._add(pmu, number, terms)
        self._fill(f"{pmu}/events", ARCHITECTURAL | events)
        self._fill(f"{pmu}/caps", {"max_precise": "3", "branches": "32"})


def perf_attribute(machine: IntelModel, *options: Word) -> dict[str, str]:
    """The first attribute that stock perf tries to open on the model."""
    environment = os.environ | {"SYSFS_PATH": str(machine.folder / "sys")}
    command = "perf", "record", "-vv", "-B", "-N", "--no-bpf-event", "--synth=no", "-o", "/dev/null"
    done = run(*command, *options, "false", status=None, env=environment, cwd=machine.folder)
    first = done.stderr.split("perf_event_attr:\n")[1].split("\n---")[0]
    return dict(re.findall(r"(\w+)(?: })? +(\S+)$", first, re.MULTILINE))
