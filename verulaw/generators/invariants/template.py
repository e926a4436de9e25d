"""The identity and the properties of an invariant template."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Template:
    id: str
    """Stored as the `origin` of its annotations, so it must not change."""

    needs_tactics: bool = False
    """Its candidates describe the function's result, so one that is not proved is passed to the tactics."""

    is_frame: bool = False
    """Its candidates were established before the loop. The limits on quantified candidates do not count them."""

    refines_outer_loop: bool = False
    """Its candidates extend an invariant of the enclosing loop, and are preferred to other quantified ones."""

    weakens_goal: bool = False
    """Its candidates come from the goals, so they are seldom coincidences of the samples."""

    is_exact: bool = False
    """Its equations determine a variable, which makes bounds on that variable redundant after the loop."""

    bounds_values: bool = False
    """Its candidates rule out overflow, which an equation for the same variable does not."""

    is_fallback: bool = False
    """It is slow, and adds little once the other templates have defined every variable."""

    is_refinement: bool = False
    """It runs after the first round, since it completes candidates or goals that failed there."""

    has_own_samples: bool = False
    """It tests its candidates itself. The interpreter leaves some undefined, such as a shift by the whole width."""

    states_power_product: bool = False
    """The steps about `pow` prove its candidates, and facts about their products would only exhaust the rlimit."""

    supports_measures: bool = False
    """Termination proofs rely on its candidates, so it runs even if only other rules were selected."""
