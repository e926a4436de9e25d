"""Run a command, and print its wall time, and the CPU time and peak memory of all that it started. Linux only.

"own" is the command's process alone: for verulaw, without Verus and Z3.
The processes of a container are not among those, so give verulaw `--runner local`.
"""

import ctypes
import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def wait_for_own_usage(pid: int) -> tuple[float, int]:
    """Wait until process `pid` exits, without reaping it. Return its CPU seconds and its peak memory in KiB."""
    kilobytes = 0
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            kilobytes = int(match[1])
        time.sleep(0.02)
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK"), kilobytes


def measure_cost(directory: Path, label: str, *command: str, quiet: bool = True) -> int:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that what outlives its parent is counted too
    started, output = time.monotonic(), subprocess.DEVNULL if quiet else None
    process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=output)
    own_seconds, own_kilobytes = wait_for_own_usage(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode, seconds, usages = os.waitstatus_to_exitcode(status), time.monotonic() - started, [usage]
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-1, 0)[2])
    cpu = sum(record.ru_utime + record.ru_stime for record in usages)
    peak = max(record.ru_maxrss for record in usages) >> 10
    own = f"own {own_seconds:.2f} s CPU, {own_kilobytes >> 10} MiB"
    print(
        f"{label:<28} {seconds:7.2f} s wall {cpu:7.2f} s CPU {peak:5} MiB  exit {process.returncode}  ({own})",
        flush=True,
    )
    return process.returncode
