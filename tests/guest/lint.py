"""usage: python3 -m tests.guest.lint FILE...

Runs clang-tidy on sources of kernel modules, with the flags that the kernel's build gives them.
"""

import re
import subprocess
import sys
from pathlib import Path

from tests.guest.kernel import AMD64, ARM64_6_12

# The kernel sets a callback's parameters, and its per-CPU and error macros cast to pointers.
SET_BY_THE_KERNEL = "-misc-unused-parameters,-performance-no-int-to-ptr"


def tidy(source: Path) -> bool:
    for kernel in ARM64_6_12, AMD64:
        record = kernel.build_module(source.parent).with_name(f".{source.stem}.o.cmd")
        if record.exists():
            command = record.read_text().splitlines()[0].replace("'", "")
            flags = " ".join(re.findall(r"(?<= )(?:-include \S+|-[ID]\S+|-nostdinc)", command))
            tool = ["clang-tidy", "--quiet", f"--checks={SET_BY_THE_KERNEL}", str(source)]
            tool.append(f"--header-filter=^{source.parent}/")
            compiler = [f"--target={kernel.triplet}", "-std=gnu11", "-O2", "-w", *flags.split()]
            return subprocess.run([*tool, "--", *compiler], cwd=kernel.configured).returncode == 0
    print(f"{source} is part of no module", file=sys.stderr)
    return False


if __name__ == "__main__":
    sys.exit(not all([tidy(Path(name).resolve()) for name in sys.argv[1:]]))
