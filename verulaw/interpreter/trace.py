"""The states that a run records wherever a loop invariant must hold."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from verulaw.interpreter.errors import RunFailure
from verulaw.interpreter.values import State
from verulaw.syntax import Node


class LoopVisit(NamedTuple):
    loop_offset: int  # the loop's start offset
    location: Literal["head", "break"]
    iteration: int  # iterations completed since the loop was entered
    state: State

    @property
    def is_entry(self) -> bool:
        return self.location == "head" and not self.iteration


@dataclass(slots=True)
class Trace:
    visits: list[LoopVisit] = field(default_factory=list)
    is_paused: bool = False  # set during an iteration that is not recorded, so that its inner loops are not either
    first_failed_assertion: RunFailure | None = None
    longest_loop: Node | None = None
    longest_iteration_count: int = 0
