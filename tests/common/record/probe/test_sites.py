"""The sites that --dry-run finds, and the requests that it refuses."""

import re
from pathlib import Path

import pytest

from tests.common.record.probe.scenarios import PROGRAMS
from tests.common.symbols.inspection import COLLECTED, INLINED, example, nm
from tests.support.emulated import build
from tests.support.programs import CS_RECORD, X86_RECORD, Word, run


def sites(spec: str, *options: Word) -> tuple[dict[int, str], str]:
    done = run(X86_RECORD, "--dry-run", "-e", f"probe:{spec}", *options, "--", "true")
    found = re.findall(r"site +\S*0x(\w+) (.*)", done.stdout)
    return {int(place, 16): name for place, name in found}, done.stderr


def test_every_site_and_every_skipped_one_has_a_name() -> None:
    program = example(*COLLECTED)
    found, warnings = sites(f"{program}:counted")
    assert found[nm(program)["counted"]] == "counted"
    assert sorted(name.split(" at ")[0] for name in found.values()) == [
        "counted", "counted, inlined in main", *["counted, inlined in outer"] * 2
    ]
    assert re.search(r"skips counted, inlined in unused_caller at inlined.c:\d+: .*discarded",
                     warnings)


def test_a_count_that_may_be_wrong_is_warned_of() -> None:
    source = PROGRAMS / "reshaped.c"
    assert "only one start" in sites(f"{build('x86_64', source, clang=True)}:unrolled")[1]
    program = build("x86_64", source, "-O3")
    assert "warning" not in sites(f"{program}:unrolled")[1]
    assert "joined some" in sites(f"{program}:threaded")[1]
    assert "warning" not in sites(f"{example('-O0', clang=True)}:counted")[1]


@pytest.mark.parametrize("arch, recorder", [("x86_64", X86_RECORD), ("arm64", CS_RECORD)])
def test_a_loop_at_the_entry_is_warned_of(tmp_path: Path, arch: str, recorder: Path) -> None:
    (tmp_path / "a.c").write_text("""
        void looping(volatile int *count) { while (--*count > 0); }
        int main(void) { return 0; }
    """)
    program = build(arch, tmp_path / "a.c", "-Os")
    for name in "looping", "main":
        done = run(recorder, "--dry-run", "-e", f"probe:{program}:{name}", "true")
        assert ("each turn" in done.stderr) == (name == "looping")


def test_a_cxx_function_by_its_qualified_name(tmp_path: Path) -> None:
    (tmp_path / "a.cc").write_text("""
        namespace a { int f(int x) { return x * 3; } int f(long x) { return x + 1; } }
        namespace b { int f(int x) { return x - 7; } }
        int main() {}
    """)
    program = build("x86_64", tmp_path / "a.cc")
    assert set(sites(f"{program}:a::f")[0]) == {nm(program)[f"_ZN1a1fE{kind}"] for kind in "il"}


@pytest.mark.parametrize(
    "spec, status, message",
    [
        ("{program}:absent", 1, 'no function named "absent"'),
        ("{program}:inlined.c:2", 1, "the next that has is"),
        ("{program}:other.c:2", 1, "no code from other.c"),
        ("{program}:middle%return", 1, "no return of its own"),
        ("{program}:inlined.c:9%return", 2, "needs a function"),
        ("{program}:main%exit", 2, "only %return"),
        ("{source}:main", 1, "not an ELF file"),
        ("libabsent.so:main", 1, "no program or library named libabsent.so"),
        ("libc.so.6:strlen", 1, "IFUNC"),
        ("main", 2, "expected FILE:FUNCTION"),
    ],
)
def test_refusals(spec: str, status: int, message: str) -> None:
    event = "probe:" + spec.format(program=example(), source=INLINED)
    assert message in run(X86_RECORD, "--dry-run", "-e", event, "true", status=status).stderr


def test_a_vmlinux_is_judged_by_its_mapping_and_not_by_etext(tmp_path: Path) -> None:
    (tmp_path / "vmlinux.c").write_text("""
        #define IN(place) __attribute__((section(place), noinline))
        volatile int total;
        IN("__ksymtab_strings") const char marker[] = "x";
        static inline __attribute__((always_inline)) void request(int n) { total += n; }
        void _stext(void) {}
        void early(void) { request(1); }
        void banned(void) { request(2); }
        void _etext(void) { total = 0; }
        IN(".late.text") void late(void) { request(3); }
        IN(".init.text") void setup(void) { request(4); }
    """)
    vmlinux = build("x86_64", tmp_path / "vmlinux.c", "-w", "-nostdlib", "-static")
    running = {name: 0xFFFFFFFF90000000 + at for name, at in nm(vmlinux).items()}
    (tmp_path / "proc").mkdir()
    functions = "_stext", "early", "banned", "_etext", "late", "setup"
    (tmp_path / "proc/kallsyms").write_text("".join(f"{running[f]:x} T {f}\n" for f in functions))
    (tmp_path / "sys/kernel/debug/kprobes").mkdir(parents=True)
    (tmp_path / "sys/kernel/debug/kprobes/blacklist").write_text(
        f"{running['banned']:#x}-{running['banned'] + 16:#x}\tbanned\n"
    )
    copies = "--sysfs", tmp_path / "sys", "--procfs", tmp_path / "proc"
    found, warnings = sites(f"{vmlinux}:request", *copies)
    assert set(found) == {running["early"], running["late"]}
    assert re.search("inlined in setup .*__init", warnings)
    assert re.search("inlined in banned .*blacklist", warnings)
