"""The intel_pt event is checked against the hardware before anything runs."""

from pathlib import Path

import pytest

from tests.common.doctor.saved import PMUS
from tests.common.record.listed import number, planned, said
from tests.support.programs import X86_RECORD, run
from tests.x86_64.record.model_machines import IntelModel, perf_attribute


@pytest.fixture
def skylake(tmp_path: Path) -> IntelModel:
    return IntelModel(tmp_path, "skylake")


@pytest.mark.once
@pytest.mark.parametrize("terms", ["", "cyc,cyc_thresh=4,noretcomp", "mtc=0,psb_period=0,tsc=0"])
def test_the_encoding_is_perfs(skylake: IntelModel, terms: str) -> None:
    words = "-e", f"intel_pt/{terms}/u"
    assert planned(skylake, *words)[0]["config"] == perf_attribute(skylake, *words)["config"]


def test_defaults_follow_the_capabilities(skylake: IntelModel) -> None:
    skylake.write(f"{PMUS}/intel_pt/caps/mtc_periods", "240")
    skylake.write(f"{PMUS}/intel_pt/caps/psb_periods", "3")
    assert "mtc_period=6, psb_period=1" in planned(skylake)[0]["terms"]
    for capability in "mtc", "psb_cyc":
        skylake.write(f"{PMUS}/intel_pt/caps/{capability}", 0)
    assert number(planned(skylake)[0], "config") == 0x2401


@pytest.mark.parametrize(
    "terms, status, message",
    [
        ("mtc_period=4", 1, "mtc_period=4; it takes 0,3,6,9"),
        ("psb_period=6", 1, "it takes 0-5"),
        ("ptw", 1, "caps/ptwrite is 0"),
        ("notnt", 1, "caps/tnt_disable"),
        ("cyc_thresh=2", 2, "without cyc"),
        ("pt=0,branch", 2, "branch needs pt"),
        ("@tmc_etr0", 2, "only CoreSight"),
    ],
)
def test_a_term_is_refused(skylake: IntelModel, terms: str, status: int, message: str) -> None:
    assert message in said(skylake, "-e", f"intel_pt/{terms}/u", status=status)


def test_filters_are_held_to_the_address_ranges(skylake: IntelModel) -> None:
    two = "-e", "intel_pt//k", "--kcore", "--filter", "filter 0x10/8", "--filter", "tracestop 32/8"
    assert planned(skylake, *two)[0]["filter"] == "filter 0x10/0x8,stop 0x20/0x8"
    assert "2 address ranges, not 3" in said(skylake, *two, "--filter", "filter 64/8")
    assert "only ranges" in said(skylake, "-e", "intel_pt//k", "--filter", "start 0x10")


def test_the_list_gives_the_permitted_values(skylake: IntelModel) -> None:
    lines = run(X86_RECORD, "--list", *skylake.options).stdout.splitlines()
    listed = {" ".join(line.split()) for line in lines}
    assert {"this CPU's mtc_period 0,3,6,9", "this CPU's ptw is not supported"} <= listed
    assert "event mem-loads event=0xcd,umask=0x1,ldlat=3" in listed


def test_a_missing_pmu_points_to_emulation(skylake: IntelModel) -> None:
    skylake.remove(f"{PMUS}/intel_pt")
    assert "--emulate" in said(skylake)
