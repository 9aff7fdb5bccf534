"""What a test sees of a guest. README.md has an example."""

import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.guest.cache import CROSS, digest
from tests.guest.image import libraries
from tests.guest.kernel import Kernel
from tests.guest.machine import Machine
from tests.support.programs import X86_RECORD, run

# The switches with which faults are planted.
PARAMETERS = "/sys/module/trace_model/parameters"
UNBIND = "/sys/bus/amba/drivers/trace-model/unbind"
DEEP_IDLE_OFF = "/sys/devices/system/cpu/cpu1/cpuidle/state1/disable"
TRACE_THROUGH_SYSFS = """cd /sys/bus/coresight/devices
    echo 1 >tmc_etr0/enable_sink; echo 1 >etm0/enable_source"""


def on(*kernels: Kernel) -> pytest.MarkDecorator:
    """Runs a test, whose argument is `guest`, under each of these kernels."""
    cases = [
        pytest.param(
            kernel,
            id=kernel.name,
            marks=[pytest.mark.guest, pytest.mark.once, pytest.mark.xdist_group(kernel.name)],
        )
        for kernel in kernels
    ]
    return pytest.mark.parametrize("guest", cases, indirect=True)


@cache
def static_recorder() -> Path:
    return Path(run(CROSS / "build", "recorder", timeout=1800).stdout.strip())


@cache
def _recorder_files(kernel: Kernel) -> dict[str, Path]:
    if kernel.is_arm:
        return {"usr/bin/cs-record": static_recorder()}
    needed = {f"lib/{name}": path for name, path in libraries(X86_RECORD, kernel).items()}
    return {"usr/bin/x86-record": X86_RECORD, **needed}


class Guest:
    """A guest in its first state, with an empty working folder."""

    def __init__(self, machine: Machine, folder: Path) -> None:
        self._machine = machine
        self.kernel = machine.kernel
        self.folder = folder  # on the host; `get` puts files here
        self.root = machine.image / "root"  # the host's copy of the guest's files, for --symfs
        self.recorder = "cs-record" if self.kernel.is_arm else "x86-record"
        self.pmu = "cs_etm" if self.kernel.is_arm else "intel_pt"
        machine.start()
        self._console_seen = len(machine.console())
        machine.execute("exec reset-guest", timeout=120)

    def run(
        self, script: str, status: int | None = 0, timeout: float = 120
    ) -> subprocess.CompletedProcess[str]:
        """Runs shell commands as root, up to the first that fails, and checks the exit status."""
        if self.recorder in script:
            self._install_recorder()
        done = self._machine.execute(f"set -e; cd /test\n{script}\n", timeout)
        assert "Sanitizer" not in done.stderr, done.stderr
        assert status in (None, done.returncode), (
            f"{script}\nended with {done.returncode}:\n{done.stderr}{done.stdout[-2000:]}"
        )
        return done

    def put(self, *paths: Path) -> None:
        """Copies files or folders of the host into the working folder."""
        self._machine.send({path.name: path for path in paths}, "/test")

    def get(self, name: str) -> Path:
        """Copies a file or folder of the guest to the host."""
        return self._machine.fetch(Path("/test", name), self.folder)

    def plant(self, script: str) -> None:
        """Changes the model or perf_event_paranoid, until the next test."""
        self.run(f": >/run/planted\n{script}")

    def finish(self) -> None:
        """Ends what the test left running, and fails if the kernel has complained."""
        if self._machine.folder.exists():
            self._machine.execute("kill -KILL -1", timeout=120)
            said = self._machine.console()[self._console_seen:]
            assert not re.search("WARNING:|BUG:|Oops", said), said[:3000]

    def _install_recorder(self) -> None:
        files = _recorder_files(self.kernel)
        stamp = self._machine.folder / "recorder"
        version = digest(*files.values())
        if stamp.exists() and stamp.read_text() == version:
            return
        lacking = {name: path for name, path in files.items() if not (self.root / name).exists()}
        self._machine.send(lacking, "/")
        stamp.write_text(version)
