"""Coverage-guided fuzzing, which finds inputs that take a function's rare branches.

A counter that stays zero on random inputs is consistent with almost any candidate invariant. Inputs that change a
variable in a rarely seen way are therefore kept and mutated further.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from verulaw.interpreter.errors import Unsupported
from verulaw.interpreter.evaluator import Interpreter, Run
from verulaw.interpreter.sampling import Sampler
from verulaw.interpreter.values import State
from verulaw.limits import LIMITS
from verulaw.syntax import Node


class CoverageTarget(NamedTuple):
    variables: Collection[str]  # those that the loop assigns
    path_conditions: Sequence[tuple[Node, ...]]  # of each path through the body, over the state at the loop head
    counts: Collection[str] = ()  # the variables that only some iterations increment


def extend_coverage(interpreter: Interpreter, runs: list[Run], targets: Mapping[int, CoverageTarget]) -> list[Run]:
    """Return `runs`, or if a variable rarely changes there, runs in which all do. `targets` is keyed by offset."""
    features = {run: _collect_features(run, targets) for run in runs}
    feature_counts = Counter(feature for run_features in features.values() for feature in run_features)
    sampler, spent_steps = interpreter.make_input_sampler(seed=2), 0
    tried_inputs, random = {tuple(run.inputs.values()) for run in runs}, sampler.random
    goals = [(loop, variable) for loop, target in targets.items() for variable in target.variables]
    repetitions = [(loop, count, "times", 2) for loop, target in targets.items() for count in target.counts]

    def is_covered(factor: int) -> bool:
        is_repeated = all(feature_counts[feature] >= factor * LIMITS.min_condition_states for feature in repetitions)
        return is_repeated and all(feature_counts[goal] >= factor * LIMITS.min_changing_runs for goal in goals)

    if not runs or is_covered(1):
        return runs

    def compute_rarity(run: Run) -> float:
        return sum(1 / feature_counts[feature] ** 2 for feature in features[run]) + 1e-3

    @cache
    def get_path_sampler(conditions: tuple[Node, ...]) -> Sampler:
        return Sampler(
            interpreter.compiled_function.ghost, list(sampler.types.items()), conditions, fixed_state={"": 0}
        )

    def direct_inputs(run: Run) -> State | None:
        """Change the inputs of `run` so that one of its iterations takes a random path."""
        visits = [
            visit for visit in run.visits if visit.loop_offset in targets and targets[visit.loop_offset].path_conditions
        ]
        with suppress(Unsupported):
            for visit in random.sample(visits, min(1, len(visits))):
                path_sampler = get_path_sampler(random.choice(targets[visit.loop_offset].path_conditions))
                path_sampler.fixed_state = visit.state
                if (changed := path_sampler.sample_state(initial_state=run.inputs)) and changed != run.inputs:
                    return sampler.sample_state(initial_state=changed)
        return None

    with suppress(Unsupported):
        while spent_steps + sampler.spent_steps < LIMITS.coverage_steps and not is_covered(2):
            [parent] = random.choices(list(features), list(map(compute_rarity, features)))
            inputs = direct_inputs(parent) or direct_inputs(parent) or sampler.sample_neighbour(parent.inputs)
            spent_steps += 80
            if inputs is None or tuple(inputs.values()) in tried_inputs:
                continue
            tried_inputs.add(tuple(inputs.values()))
            run = interpreter.run_function(inputs)
            spent_steps += 2 * (LIMITS.run_steps - interpreter.program.steps)
            run_features = _collect_features(run, targets) if run else set()
            if run and any(feature_counts[feature] < LIMITS.common_feature_runs for feature in run_features):
                features[run] = run_features
                feature_counts.update(run_features)
    rarest = sorted(features, key=lambda run: -compute_rarity(run))[: 3 * LIMITS.min_changing_runs]
    shortest = sorted(runs, key=lambda run: len(run.visits))[: LIMITS.min_changing_runs // 2]  # for the edge cases
    return list(dict.fromkeys([*rarest, *shortest]))


def _collect_features(run: Run, targets: Mapping[int, CoverageTarget]) -> set[Hashable]:
    """Return which variables each loop changed, in which iterations, and how often."""
    features, change_counts = set[Hashable](), Counter[tuple[int, str]]()
    last_states: dict[int, State] = {}
    for loop, _, iteration, state in (visit for visit in run.visits if visit.loop_offset in targets):
        previous_state, last_states[loop] = last_states.get(loop, state) if iteration else state, state
        features.add((loop, min(iteration, LIMITS.distinct_feature_count)))
        for variable in targets[loop].variables:
            if state.get(variable) != previous_state.get(variable):
                features.add((loop, variable, "at", min(iteration, LIMITS.distinct_feature_count)))
                change_counts[loop, variable] += 1
    totals = ((*key, "times", min(count, LIMITS.distinct_feature_count)) for key, count in change_counts.items())
    return features.union(change_counts, totals)
