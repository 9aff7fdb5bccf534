"""The smallest useful trace: a loop that runs three times, in Intel PT."""

# mov $3,%edi; 1: dec %edi; jnz 1b; nop; syscall
LOOP_CODE = bytes.fromhex("bf03000000 ffcf 75fc 90 0f05")
LOOP_PATH = [0x401000, *[0x401005, 0x401007] * 3, 0x401009, 0x40100A]

# PSB, MODE.Exec 64, PSBEND, TIP.PGE 0x401000
LOOP_START = bytes.fromhex("0282" * 8 + "9901 0223 71001040000000")
# TNT taken, taken, not taken; TIP.PGD
LOOP_END = bytes.fromhex("1c 01")
LOOP_TRACE = LOOP_START + LOOP_END
