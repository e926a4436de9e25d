"""A Ray cluster on loopback; as a script, one benchmark in a single process, on two nodes, and with a node killed.

Usage: python benchmarks/cluster.py SUITE.jsonl [BENCH_OPTION...]
"""

import json
import os
import secrets
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from statistics import median
from unittest.mock import patch

# Without the first, Ray listens on the machine's outward address.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}
LOOPBACK["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
NODE = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}


@contextmanager
def start_cluster():
    """Yield the address and `add_node(**variables)`, which returns a function that kills the new node."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        patch.dict(os.environ, LOOPBACK, RAY_TMPDIR=directory),
    ):
        from ray.cluster_utils import Cluster

        nodes = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})

        def add_node(**variables):
            node = nodes.add_node(**NODE, env_vars=variables)
            return partial(nodes.remove_node, node, allow_graceful=False)

        try:
            yield nodes.address, add_node
        finally:
            nodes.shutdown()


def run_bench(arguments, db, on_line=lambda number: None):
    """Return the summary, the command's wall time, and each target with its proof and its accepted attempts."""
    command = [sys.executable, "-m", "verulaw", "bench", "--no-model", "--json", f"--db={db}", *arguments]
    started, streams = time.monotonic(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | LOOPBACK, **streams) as process:
        stderr = ""
        for number, text in enumerate(process.stderr, 1):
            stderr += text
            on_line(number)
        stdout = process.stdout.read()
    if process.returncode:
        raise RuntimeError(stderr)
    accepted = "SELECT count(*) FROM attempt WHERE target_id = target.id AND stage = 'accepted'"
    with closing(sqlite3.connect(db)) as connection:
        rows = connection.execute(f"SELECT task, name, status, diff, ({accepted}) FROM target ORDER BY 1, 2").fetchall()
    return json.loads(stdout) | {"stderr": stderr}, time.monotonic() - started, rows


def main(arguments):
    def print_result(label, summary, seconds, rows):
        times = [task["seconds"] for task in summary["tasks"]]
        print(f"{label}: {summary['proved']}/{len(times)} proved in {seconds:.1f} s", end="; ")
        print(f"searching {sum(times):.1f} s, median {median(times):.2f} s; same proofs: {rows == single_process[2]}")

    with tempfile.TemporaryDirectory() as directory:
        print_result("one process", *(single_process := run_bench(arguments, f"{directory}/1.db")))
        print_result("two processes", *run_bench([*arguments, "--jobs=2"], f"{directory}/2.db"))
        with start_cluster() as (address, add_node):
            kill, arguments = add_node(), [*arguments, f"--ray={address}"]
            print_result("two nodes", *run_bench(arguments, f"{directory}/3.db"))
            half = len(single_process[0]["tasks"]) // 2
            print_result(
                "one killed halfway",
                *run_bench(arguments, f"{directory}/4.db", lambda number: number == half and kill()),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
