"""The results database: every run, target, attempt and model call, in SQLite.

The names exported here serve the search and use only `sqlite3`, because importing SQLModel costs more than half a Verus
run. The readers (`reader`, `metrics`, `export`) use the SQLModel classes in `tables`.
"""

from verulaw.store.database import get_default_path
from verulaw.store.proof_cache import get_cached_proof, get_finished_tasks
from verulaw.store.recorder import Recorder

__all__ = ["Recorder", "get_cached_proof", "get_default_path", "get_finished_tasks"]
