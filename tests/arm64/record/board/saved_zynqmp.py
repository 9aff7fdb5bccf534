"""A healthy two-core ZynqMP in sysfs. A guest test holds it equal to what the kernel shows."""

from pathlib import Path

from tests.common.doctor.saved import PMUS, SavedMachine
from tests.support.programs import CS_RECORD

TREE = "sys/firmware/devicetree/base"
BUS = "sys/bus/coresight/devices"
CONFIG = {
    "CORESIGHT": "m",
    "CORESIGHT_LINKS_AND_SINKS": "m",
    "CORESIGHT_LINK_AND_SINK_TMC": "m",
    "CORESIGHT_SOURCE_ETM4X": "m",
    "PID_IN_CONTEXTIDR": "y",
}
# The kernel's name, the device-tree node and its binding, and the size of any buffer.
PARTS = {
    "etm0": ("etm@fec40000", "etm4x", 0),
    "etm1": ("etm@fed40000", "etm4x", 0),
    "funnel0": ("funnel@fe920000", "dynamic-funnel", 0),
    "funnel1": ("funnel@fe930000", "dynamic-funnel", 0),
    "tmc_etf0": ("etf@fe940000", "tmc", 4096),
    "tmc_etf1": ("etf@fe950000", "tmc", 8192),
    "replicator0": ("replicator@fe960000", "dynamic-replicator", 0),
    "tmc_etr0": ("etr@fe970000", "tmc", 1 << 20),
    "tpiu0": ("tpiu@fe980000", "tpiu", 0),
}
# From, its output, to, and its input.
WIRES = [
    ("etm0", 0, "funnel0", 0),
    ("etm1", 0, "funnel0", 1),
    ("funnel0", 0, "tmc_etf0", 0),
    ("tmc_etf0", 0, "funnel1", 2),
    ("funnel1", 0, "tmc_etf1", 0),
    ("tmc_etf1", 0, "replicator0", 0),
    ("replicator0", 0, "tmc_etr0", 0),
    ("replicator0", 1, "tpiu0", 0),
]


def node(part: str) -> str:
    return f"{TREE}/{PARTS[part][0]}"


def device(part: str) -> str:
    name, address = PARTS[part][0].split("@")
    return f"sys/devices/platform/{address}.{name}"


def component(part: str) -> str:
    return f"{device(part)}/{part}"


class SavedZynqmp(SavedMachine):
    def __init__(self, folder: Path) -> None:
        super().__init__(CS_RECORD, folder)
        self.configure(CONFIG)
        self.write(f"{TREE}/compatible", b"xlnx,zynqmp-zcu102\0xlnx,zynqmp\0")
        self.write(f"{PMUS}/cs_etm/type", 8)
        for module in "etm4x", "funnel", "replicator", "tmc":
            self.write(f"sys/module/coresight_{module}/refcnt", 0)
        # Mainline has these, disabled, and they carry no trace.
        self.write(f"{TREE}/debug@fec10000/compatible", b"arm,coresight-cpu-debug\0arm,primecell\0")
        self.write(f"{TREE}/debug@fec10000/status", b"disabled\0")
        for part in PARTS:
            self._add(part)
        for wire in WIRES:
            self.connect(*wire)
        for cpu in 0, 1:
            self._add_cpu(cpu)

    def connect(self, source: str, output: int, target: str, port: int) -> None:
        self.link(f"{component(source)}/connections/out:{output}", component(target))
        self.link(f"{component(target)}/connections/in:{port}", component(source))

    def disconnect(self, source: str, output: int, target: str, port: int) -> None:
        self.remove(f"{component(source)}/connections/out:{output}")
        self.remove(f"{component(target)}/connections/in:{port}")

    def unbind(self, *parts: str) -> None:
        """Leaves these without a driver. Links to them dangle, which reads as absent."""
        for part in parts:
            self.remove(f"{BUS}/{part}", component(part))

    def _add(self, part: str) -> None:
        _, binding, size = PARTS[part]
        self.write(f"{node(part)}/compatible", f"arm,coresight-{binding}\0arm,primecell\0".encode())
        self.write(f"{node(part)}/clocks", bytes([0, 0, 0, 3, 0, 0, 0, 12]))
        self.write(f"{node(part)}/clock-names", b"apb_pclk\0")
        self.link(f"{device(part)}/of_node", node(part))
        self.link(f"sys/bus/amba/devices/{Path(device(part)).name}", device(part))
        self.write(f"{component(part)}/connections/nr_links", 1)
        self.link(f"{BUS}/{part}", component(part))
        if size:
            self.write(f"{component(part)}/buffer_size", hex(size))
            self.write(f"{component(part)}/enable_sink", 0)
            self.write(f"{component(part)}/mgmt/ctl", "0x0")

    def _add_cpu(self, cpu: int) -> None:
        etm = f"etm{cpu}"
        self.write(f"{TREE}/cpus/cpu@{cpu}/compatible", b"arm,cortex-a53\0")
        self.write(f"{node(etm)}/arm,coresight-loses-context-with-cpu", b"")
        self.write(f"{component(etm)}/mgmt/trcauthstatus", "0xcc")
        self.link(f"{PMUS}/cs_etm/cpu{cpu}", component(etm))
        for index, name in enumerate(["WFI", "cpu-sleep-0"]):
            self.write(f"sys/devices/system/cpu/cpu{cpu}/cpuidle/state{index}/name", name)
            self.write(f"sys/devices/system/cpu/cpu{cpu}/cpuidle/state{index}/disable", 0)
