"""Interrupts a command once its simulator runs. Both must die, the command of the signal."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def simulator_of(process):
    while process.poll() is None:
        if list(Path(os.environ["TMPDIR"]).glob("*/results.bin")):
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            [child] = "".join(path.read_text() for path in lists).split()
            return Path("/proc", child)
        time.sleep(0.02)
    sys.exit("the command ended by itself")


for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_DFL)
    process = subprocess.Popen(sys.argv[1:])
    simulator = simulator_of(process)
    process.send_signal(number)
    assert process.wait() == -number
    assert not simulator.exists()
