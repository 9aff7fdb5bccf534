"""x86-record --doctor, on saved trees."""

from pathlib import Path

import pytest

from tests.common.doctor.saved import PMUS, SavedMachine, findings, words
from tests.support.programs import X86_RECORD


def set_cpu(machine: SavedMachine, vendor: str, flags: str) -> None:
    machine.write("proc/cpuinfo", f"processor\t: 0\nvendor_id\t: {vendor}\nflags\t\t: fpu {flags}")


@pytest.fixture
def machine(tmp_path: Path) -> SavedMachine:
    saved = SavedMachine(X86_RECORD, tmp_path)
    set_cpu(saved, "GenuineIntel", "pebs intel_pt")
    for capability in "mtc", "psb_cyc", "topa_multiple_entries":
        saved.write(f"{PMUS}/intel_pt/caps/{capability}", 1)
    saved.write(f"{PMUS}/cpu/caps/max_precise", 3)
    return saved


def test_a_healthy_machine_gets_no_finding(machine: SavedMachine) -> None:
    diagnosis = machine.diagnose()
    assert diagnosis["findings"] == diagnosis["unknown"] == []
    assert diagnosis["facts"]["intel_pt"] == "yes, with mtc, cyc"


def test_a_hybrid_cpu_has_pebs(machine: SavedMachine) -> None:
    (machine.folder / PMUS / "cpu").rename(machine.folder / PMUS / "cpu_core")
    assert "level 3" in machine.diagnose()["facts"]["pebs"]


@pytest.mark.parametrize(
    "vendor, flags, finding, mention",
    [
        ("AuthenticAMD", "hypervisor", "not_intel", "AMD"),
        ("GenuineIntel", "hypervisor", "virtual_machine", "bare metal"),
        ("GenuineIntel", "intel_pt", "no_pt_driver", "dmesg"),
        ("GenuineIntel", "intel_ptx", "no_pt", "Broadwell"),
    ],
)
def test_why_pt_is_missing(
    machine: SavedMachine, vendor: str, flags: str, finding: str, mention: str
) -> None:
    machine.remove(f"{PMUS}/intel_pt")
    set_cpu(machine, vendor, flags)
    diagnosis = machine.diagnose()
    assert findings(diagnosis) == {finding: "fault"}
    assert mention in words(diagnosis)


def test_counters_without_pebs(machine: SavedMachine) -> None:
    machine.write(f"{PMUS}/cpu/caps/max_precise", 0)
    assert findings(machine.diagnose()) == {"no_pebs": "warning"}


def test_broadwells_single_output_region(machine: SavedMachine) -> None:
    machine.write(f"{PMUS}/intel_pt/caps/topa_multiple_entries", 0)
    assert findings(machine.diagnose()) == {"single_output_region": "hint"}
