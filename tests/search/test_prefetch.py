"""Runs that start before their result is requested."""

import anyio
import pytest

from verulaw.search.prefetch import RunPrefetcher

pytestmark = pytest.mark.anyio


def make_verifier(finished, name):
    async def record_run():
        await anyio.sleep(0.01)
        finished.append(name)
        return name

    return record_run


async def test_a_run_is_reused_only_under_its_own_key():
    prefetcher, finished = RunPrefetcher(), []
    async with prefetcher.allow_prefetching():
        prefetcher.start_run("first", make_verifier(finished, "superseded"))
        prefetcher.start_run("second", make_verifier(finished, "prefetched"))
        assert await prefetcher.get_run("second", make_verifier(finished, "unused")) == "prefetched"
        assert await prefetcher.get_run("first", make_verifier(finished, "direct")) == "direct"
    assert finished == ["prefetched", "direct"]


async def test_a_run_lasts_only_as_long_as_a_block_allows_it():
    prefetcher, finished = RunPrefetcher(), []
    async with prefetcher.allow_prefetching(), prefetcher.allow_prefetching():
        prefetcher.start_run("key", anyio.sleep_forever)
    prefetcher.start_run("key", anyio.sleep_forever)
    assert await prefetcher.get_run("key", make_verifier(finished, "direct")) == "direct"
