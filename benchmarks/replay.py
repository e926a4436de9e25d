"""Replay a model's recorded samples through the whole search, and print the metrics.

Usage: python benchmarks/replay.py SUITE.jsonl SAMPLES.jsonl --db FILE [--sample N] [--seed S] [--start N]

SAMPLES has an `id` and `samples` on each line. A recording cannot judge or repair: there is one round, ranked by votes.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

import anyio

from benchmarks.loopback import build_completion, prove_by_model, serve_completions, wrap_in_code_block
from verulaw.bench.tasks import read_suite
from verulaw.cli import main
from verulaw.events import Attempt, RunStarted
from verulaw.generators.llm.samples import read_reply
from verulaw.search.session import Session
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.session import combine_listeners
from verulaw.store import Recorder
from verus_runner import Verdict, open_runner


def make_replay_handler(samples):
    """Each function of the task is offered every sample once."""
    remaining = defaultdict(lambda: cycle(samples))

    def answer_request(body):
        name = re.search(r"`(\w+)`", body["messages"][1]["content"])[1]
        return build_completion(*map(wrap_in_code_block, islice(remaining[name], body.get("n", 1))))

    return answer_request


def count_extracted(tasks, recorded, vstd):
    extracted = 0
    for name, samples in recorded.items():
        crate = tasks[name].load_selection(()).crate
        symbol_table = SymbolTable(crate, vstd)
        functions = [function for function in crate.functions if function.mode != "spec"]
        extracted += sum(
            any(read_reply(symbol_table, f, wrap_in_code_block(text), "")[0] for f in functions) for text in samples
        )
    print(f"annotations are extracted from {extracted}/{sum(map(len, recorded.values()))} samples", flush=True)


async def replay_samples(arguments):
    tasks = {task.id: task for task in read_suite(arguments.suite)}
    recorded = {row["id"]: row["samples"] for row in map(json.loads, arguments.samples.read_text().splitlines())}
    chosen = random.Random(arguments.seed).sample(sorted(recorded), len(recorded))[arguments.start : arguments.sample]
    single = merged = 0
    async with open_runner("local") as runner:
        count_extracted(tasks, recorded, runner.vstd)
        with Recorder(arguments.db) as record:
            record(RunStarted("bench", arguments.samples.name, runner.version, runner.name, "recorded"))
            for name in chosen:
                events, samples = [], recorded[name]
                session = Session(runner, combine_listeners(record, events.append), 120, exhaustive=True, task=name)
                with serve_completions(make_replay_handler(samples)) as server:
                    selection = tasks[name].load_selection(())
                    report = await prove_by_model(
                        selection, session, server.url, samples=len(samples), rounds=1, alpha=0
                    )
                raw = [event for event in events if isinstance(event, Attempt) and event.call_id]
                verified_ids = [event.target_id for event in raw if event.verdict is Verdict.VERIFIED]
                alone = report.is_complete and {event.target_id for event in raw} <= set(verified_ids)
                single, merged = single + alone, merged + report.is_complete
                print(
                    f"{name}: {len(verified_ids)}/{len(raw)} samples verify; proved: {report.is_complete}", flush=True
                )
    print(f"of {len(chosen)} tasks, single samples prove {single}; with merging and pruning, {merged}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--db", type=Path, required=True, help="a new database, or the one that --start resumes")
    parser.add_argument("--sample", type=int, help="only this many tasks, drawn at random")
    parser.add_argument("--start", type=int, default=0, help="skip this many of the drawn tasks, to resume a replay")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    anyio.run(replay_samples, arguments)
    main(["stats", "--db", str(arguments.db)])
