"""The modules that are known to verify, by a hash of everything that their verdicts depend on.

The key of a module covers the runner's inputs (Verus, Z3, flags, dependencies), the text of its own files, and the
interface of the crate: all of its text except function bodies that no other module's queries can depend on.
"""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from functools import cached_property

from verulaw.limits import LIMITS
from verulaw.project.crate import Crate, apply_changes
from verulaw.proof.guard.forms import HEADERS, MACROS
from verulaw.search.module_scope import Module, list_modules
from verulaw.search.verification_run import VerificationRun
from verulaw.syntax import Function
from verus_runner import Job, Runner, cache

_KEY_FORMAT = 1
_HEADER_NAMES = "|".join(sorted(HEADERS))
_INERT_MACROS = frozenset(name.encode() for name in (*MACROS, "proof", "vec", "unreached"))
_MACRO_CALL = re.compile(rb"(\w+)\s*!\s*[(\[{]")
_MACRO_NAME = re.compile(rb"(?:macro_rules\s*!|\bas)\s*(\w+)")
# An item or a call-style clause, through which a body affects other functions.
_EXPORTING_BODY = re.compile(rf"\b(?:(?:impl|mod|macro_export|derive)\b|(?:{_HEADER_NAMES})\s*(?:\(|::))".encode())
_TERMINATION_WAIVER = re.compile("exec_allows_no_decreases_clause|assume_termination")
_EXPORTING_ATTRIBUTE = re.compile(r"specification|via_fn|decreases_by|recommends_by")
# With these, a body can affect another module although its own text does not show it.
_DISABLES_INTERFACE = re.compile(rf"\b(?:{_HEADER_NAMES})\s+as\b|\b(?:line|column)\s*!".encode())
# An included file or a module file that is not among the crate's files.
_EXTERNAL_FILE = re.compile(rb'\binclude(?:_str|_bytes)?\s*(?:as\b|!\s*[(\[{](?!\s*"[^/"\\]))|\bpath\s*=\s*r?#*"/')


def is_cache_trusted(crate: Crate) -> bool:
    """A CI job runs code from outside, and may restore the cache from it. A repository can commit a cache inside it."""
    directory = crate.directory.resolve()
    repositories = [directory, *(parent for parent in directory.parents if (parent / ".git").exists())]
    return not os.environ.get("CI") and not any(map(cache.get_directory().is_relative_to, repositories))


class VerdictCache:
    """The cached verdicts for `job`, whose files are those of `crate` with `changed` replaced."""

    def __init__(self, crate: Crate, changed: Mapping[str, bytes], job: Job, runner: Runner) -> None:
        self._crate, self._changed, self._job, self._runner = crate, changed, job, runner
        self._record_name = f"verdicts-{cache.compute_key(crate.directory, crate.root)}"

    def find_verified_modules(self, modules: Collection[Module]) -> set[Module]:
        """Return those of `modules` that verified in an earlier run."""
        keys = set(self._read_keys()) if modules else set()
        return {module for module in modules if keys and self._compute_key(module) in keys}

    def record_run(self, run: VerificationRun, modules: Collection[Module]) -> None:
        """Store the verdict of each of `modules` in whose files `run`, which covered them, has no error."""
        errors = run.result.errors
        if not run.has_verdict or not all(map(run.find_function, errors)):
            return
        failing_files = {site.file for site in map(run.find_site, errors) if site}
        files = list_modules(self._crate)
        verified = (module for module in modules if failing_files.isdisjoint(files.get(module, ())))
        if keys := list(filter(None, map(self._compute_key, verified))):
            recent_keys = list(dict.fromkeys([*keys, *self._read_keys()]))
            cache.write_record(self._record_name, recent_keys[: LIMITS.cached_module_verdict_count])

    def _read_keys(self) -> list[str]:
        record = cache.read_record(self._record_name)
        return [key for key in record if isinstance(key, str)] if isinstance(record, list) else []

    def _compute_key(self, module: Module) -> str | None:
        files = list_modules(self._crate).get(module)
        if not files or not self._shared_digest:
            return None
        digests = [hashlib.sha256(self._job.files[file]).digest() for file in files]
        return hashlib.sha256(repr((self._shared_digest, module, digests)).encode()).hexdigest()

    @cached_property
    def _shared_digest(self) -> str | None:
        """None if the verdicts can depend on something that has no hash."""
        sources = self._job.files.values()
        runner_digest = None if any(map(_EXTERNAL_FILE.search, sources)) else self._runner.hash_inputs(self._job)
        if not runner_digest:
            return None
        crate = apply_changes(self._crate, self._changed)
        omits_bodies = not any(map(_DISABLES_INTERFACE.search, sources))
        inert_macros = _INERT_MACROS.difference(*map(_MACRO_NAME.findall, sources))
        digests = [
            (file, _hash_interface(source, crate.get_functions(file) if omits_bodies else [], inert_macros, crate))
            for file, source in sorted(crate.files.items())
        ]
        return hashlib.sha256(repr((_KEY_FORMAT, runner_digest, digests)).encode()).hexdigest()


def _hash_interface(source: bytes, functions: list[Function], inert_macros: frozenset[bytes], crate: Crate) -> bytes:
    digest, offset = hashlib.sha256(), 0
    for function in functions:
        body = function.verbatim.body
        text = source[body.start : body.end] if body else b""
        if text and _has_private_body(crate, function, text) and inert_macros.issuperset(_MACRO_CALL.findall(text)):
            digest.update(b"%d:%s" % (body.start - offset, source[offset : body.start]))
            offset = body.end
    digest.update(source[offset:])
    return digest.digest()


def _has_private_body(crate: Crate, function: Function, body: bytes) -> bool:
    """Return whether only the module of `function` depends on its `body`.

    A body can also close a recursion through other modules. But then it fails in its own module unless it has a
    measure or a waiver, and every function of that recursion depends on it.
    """
    signature = crate.files[function.file][function.node.start : function.verbatim.body.start]
    return not (
        function.mode == "spec"
        or function.owner.text == "State"  # a state machine's macro reads the bodies
        or function.owner.kind == "trait"
        or re.search(rb"\b(?:const|async|impl|decreases|broadcast)\b", signature)
        or _EXPORTING_BODY.search(body)
        or any(map(_EXPORTING_ATTRIBUTE.search, function.attributes))
        or any(map(_TERMINATION_WAIVER.search, (body.decode(errors="replace"), *crate.get_attribute_texts(function))))
    )
