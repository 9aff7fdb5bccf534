"""One running QEMU, and the line on which its first process takes commands."""

import os
import shlex
import shutil
import socket
import subprocess
import tarfile
import time
import uuid
from pathlib import Path
from typing import NoReturn

import pytest

from tests.guest.cache import CACHE, digest
from tests.guest.image import boot_command, build_image
from tests.guest.kernel import Kernel
from tests.support.programs import ROOT, run

BOOT_TIMEOUT = 600
# Each request to the shared folder is slow, and cp would make one for every page.
COPY = "dd bs=480k"
KEEP = bool(os.environ.get("HWTRACE_KEEP_GUESTS"))


class Machine:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.image = build_image(kernel)
        owner = str(ROOT) if KEEP else str(os.getpid())
        self.folder = CACHE / "running" / f"{kernel.name}-{digest(owner)}"
        self.exchange = self.folder / "exchange"

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def start(self) -> None:
        """Boots, unless a guest of this image is running."""
        try:
            with self._connect("commands"):
                if (self.folder / "image").resolve() == self.image:
                    return
        except OSError:
            pass
        self.stop()
        self.exchange.mkdir(parents=True)
        (self.folder / "image").symlink_to(self.image)
        devices = """-serial file:console -monitor unix:monitor,server=on,wait=off
            -chardev socket,id=commands,path=commands,server=on,wait=off
            -device virtio-serial-pci,max_ports=1 -device virtconsole,chardev=commands
            -virtfs local,path=exchange,mount_tag=exchange,security_model=none"""
        command = [*map(str, boot_command(self.kernel, self.image)), *devices.split()]
        with open(self.folder / "console", "w") as console:
            qemu = subprocess.Popen(
                command, cwd=self.folder, stdout=console, stderr=console, start_new_session=KEEP
            )
        deadline = time.monotonic() + BOOT_TIMEOUT
        while not (self.exchange / "ready").exists():
            if qemu.poll() is not None or time.monotonic() > deadline:
                self._give_up("did not boot")
            time.sleep(0.1)

    def stop(self) -> None:
        try:
            with self._connect("monitor") as monitor:
                monitor.sendall(b"quit\n")
                monitor.makefile("rb").read()
        except OSError:
            pass
        shutil.rmtree(self.folder, ignore_errors=True)

    def execute(self, script: str, timeout: float) -> subprocess.CompletedProcess[str]:
        (self.exchange / "command").write_text(script)
        token = uuid.uuid4().hex
        with self._connect("commands") as line:
            line.settimeout(timeout)
            line.sendall(f"{token}\n".encode())
            try:
                answer = next(text for text in line.makefile() if text.startswith(token))
            except (OSError, StopIteration):
                self._give_up(f"did not finish:\n{script}")
        out, errors = (
            (self.exchange / name).read_text(errors="surrogateescape")
            for name in ("stdout", "stderr")
        )
        return subprocess.CompletedProcess(script, int(answer.split()[1]), out, errors)

    def send(self, files: dict[str, Path], folder: str) -> None:
        """Copies files and folders of the host, under these names, into a folder of the guest."""
        with tarfile.open(self.exchange / "parcel", "w", dereference=True) as parcel:
            for name, path in files.items():
                parcel.add(path, name)
        self._transfer(f"{COPY} if=/exchange/parcel | tar -xo -C {folder}")

    def fetch(self, path: Path, folder: Path) -> Path:
        pack = shlex.join(["tar", "-cf", "/run/parcel", "-C", str(path.parent), path.name])
        self._transfer(f"{pack} && {COPY} if=/run/parcel of=/exchange/parcel")
        run("tar", "--no-same-owner", "-xf", self.exchange / "parcel", "-C", folder)
        return folder / path.name

    def _transfer(self, script: str) -> None:
        done = self.execute(script, timeout=300)
        assert done.returncode == 0, done.stderr

    def _connect(self, name: str) -> socket.socket:
        # A socket's path is limited to 107 bytes, which the cache's name alone may pass.
        folder = os.open(self.folder, os.O_PATH)
        line = socket.socket(socket.AF_UNIX)
        error = line.connect_ex(f"/proc/self/fd/{folder}/{name}")
        os.close(folder)
        if error:
            line.close()
            raise OSError(error, os.strerror(error))
        return line

    def _give_up(self, what: str) -> NoReturn:
        console = self.console()
        self.stop()
        pytest.fail(f"the {self.kernel.name} guest {what}\n{console[-4000:]}")
