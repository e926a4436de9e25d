"""The Verus runs that decide whether a stripped function counts as a task. They are outside its timing."""

from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import EditedFiles
from verulaw.project.slicing import compute_slice_edits
from verulaw.project.targets import Selection
from verulaw.search.decreases_stubs import find_missing_decreases
from verulaw.search.session import Session
from verulaw.search.slice_verifier import QUIET_OPTIONS, get_module_flags
from verulaw.search.verification_run import get_default_flags
from verus_runner import Verdict, cache

_failing_sources: set[str] = set()


async def verify_source(crate: Crate, session: Session) -> bool:
    """Return whether `crate` verifies. Workers and later runs share a pass; a failure is kept for this process."""
    job = crate.build_job({}, *get_default_flags(crate, *QUIET_OPTIONS), timeout=LIMITS.precheck_run_seconds)
    dependencies = job.cargo and (job.cargo.digest, job.cargo.flags)
    inputs = session.runner.version, sorted(job.files.items()), job.root, job.flags, dependencies
    record_name = f"source-{cache.compute_key(*inputs)}"
    async with cache.lock_path(cache.get_directory() / "records" / record_name):
        if cache.read_record(record_name) or record_name in _failing_sources:
            return record_name not in _failing_sources
        if is_verified := (await session.runner.verify(job)).verdict is Verdict.VERIFIED:
            cache.write_record(record_name, True)
        else:
            _failing_sources.add(record_name)
        return is_verified


async def verify_without_proof(selection: Selection, session: Session) -> bool:
    """Return whether the named function verifies as it is, on its slice."""
    crate, [function] = selection.crate, selection.named
    if find_missing_decreases(crate, function):
        return False
    files = EditedFiles(crate.files, compute_slice_edits(crate, function, ())).files
    flags = get_default_flags(crate, *QUIET_OPTIONS, ("--multiple-errors", "0")) + get_module_flags(crate, function)
    result = await session.runner.verify(crate.build_job(files, *flags, timeout=session.timeout))
    return result.verdict is Verdict.VERIFIED
