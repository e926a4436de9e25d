"""Use the Verus inside an image built from docker/Dockerfile, with none on the host."""

import shutil
from dataclasses import replace
from pathlib import Path

from verus_runner import cache
from verus_runner.installation import Installation, parse_version_report
from verus_runner.model import Unavailable
from verus_runner.releases import find_preceding_toolchain, parse_release
from verus_runner.shell import Command, Shell
from verus_runner.vstd import find_vstd_sources

LAYOUT = Installation(Path("/opt/verus"), Path("/opt/rust"), Path("/opt/verus/z3"), version="", vstd=None)


async def inspect_image(shell: Shell) -> Installation:
    with shell.create_task() as task:
        arguments = [str(LAYOUT.root / "verus"), "--version", "--output-json"]
        if await shell.run_command(task, Command(arguments, LAYOUT.environment, task.outputs)):
            stderr = task.read_output("stderr").strip()
            raise Unavailable(f"VERULAW_IMAGE was not built from docker/Dockerfile: {stderr}")
        version = parse_version_report(task.read_output("stdout"))["version"]
    copy = cache.get_vstd_directory(f"image-{cache.compute_key(version)}")
    await _copy_vstd_sources(shell, copy)
    vstd_version = find_preceding_toolchain(parse_release(version)).vstd
    return replace(LAYOUT, version=version, vstd=find_vstd_sources(vstd_version, copy), vstd_version=vstd_version)


async def _copy_vstd_sources(shell: Shell, destination: Path) -> None:
    """Copy the image's vstd sources, if it has any, to `destination` on the host."""
    async with cache.lock_path(destination):
        if destination.is_dir():
            return
        with shell.create_task() as task:
            arguments = ["cp", "-RL", "--no-preserve=mode", str(LAYOUT.root / "vstd"), "vstd"]
            if await shell.run_command(task, Command(arguments, LAYOUT.environment, task.outputs)) == 0:
                staging = destination.with_suffix(".partial")
                shutil.copytree(task.outputs / "vstd", staging, dirs_exist_ok=True)
                staging.rename(destination)
