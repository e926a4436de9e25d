"""The budgets, timeouts and size limits of verulaw.

Step counts, sizes and rlimits decide which candidates exist, so a result does not depend on machine load until the
target's timeout expires. Fields that end in `_seconds` only schedule work or stop a solver that ignores its rlimit.
"""

ByEffort = tuple[int, int, int]
"""One limit for each of the tactics' effort levels, 0 to 2."""


class Limits:  # not a dataclass: generating its methods for so many fields would slow every start
    """Every limit, grouped by component. Code reads `LIMITS.<field>`."""

    # Search loop

    beam_width: int = 4
    """States kept. Generators extend the best one and consult the others for variety."""
    compile_gate_runs: int = 8
    """Verus runs per pool. Name, type, mode and trigger errors come from separate passes; two runs each suffice."""
    compile_errors_per_family: int = 3
    """Single compile errors from one rule and annotation kind after which all such annotations leave the pool."""
    logging_run_rlimit: int = 1
    """`--rlimit` of a compile gate run. Its main queries are trivial, so this bounds only nonlinear and bit-vector
    assertions; those that need more than a tenth of Verus's default make unstable proofs."""
    division_run_seconds: float = 10
    """Added to three times the last run, for a compile gate run whose `nonlinear_arith` assertions divide. Z3 can
    ignore its rlimit on those, so they are dropped at this timeout."""
    diagnosis_run_rlimit: int = 4
    """`--rlimit` of a run that lists the failed obligations. At the default, each error takes up to ten seconds."""
    errors_per_query: int = 20
    """`--multiple-errors` of such a run. Verus's default is two; twenty cost about 0.3 s more."""
    costly_errors_per_query: int = 4
    """Failing obligations that are listed for a costly query, where each takes about a second."""
    listed_obligation_count: int = 100
    """`--multiple-errors` of the run that locates all obligations of a costly query. Each takes up to 50 ms."""
    diagnosis_seconds: float = 15
    """For the causes and the missing facts of a target that stays open, after its search."""
    diagnosis_timeout_share: float = 0.25
    """The same, as a share of the target's timeout. The smaller limit applies."""
    completion_seconds: float = 60
    """For the rules to complete one function of a model's reply."""
    eager_baseline_function_count: int = 100
    """In a larger crate, a named target starts from its slice, and the baseline runs only if the acceptance run reports
    errors. In a smaller crate the baseline is fast, and it may make the search unnecessary."""
    large_crate_function_count: int = 60
    """With more functions, a Verus run on a slice takes seconds, and the rules merge rounds."""
    eager_baseline_seconds: float = 15
    """If that baseline takes longer, it is cancelled and the named targets start from their slices."""
    minimisation_seconds: float = 25
    """For one target, outside its timeout. It usually takes under a second, but a long proof is of little use."""
    runs_reserved_for_acceptance: int = 4
    """Minimisation ends this many search runs' time before a caller's deadline."""
    searched_expansion_count: int = 3
    """Expansions of a macro's function whose proofs are tried on all the others."""
    uncharged_refusal_count: int = 4
    """Refused acceptance runs of one target that do not count towards its timeout."""
    deferred_acceptance_target_count: int = 4
    """From this many targets, a search by rules ends at its first proof, which waits for a shared acceptance run."""
    deferred_acceptance_seconds: float = 10
    """The least time for which such a proof waits while other searches run."""
    deferred_acceptance_run_count: int = 10
    """It also waits this many times the last run's duration, so that acceptance takes a tenth of the total time."""
    acceptance_batch_seconds: float = 3
    """How long a proof waits for other searches to share its acceptance run, which would otherwise slow them down."""
    acceptance_batch_seconds_per_function: float = 0.01
    """Added to `acceptance_batch_seconds` for each function of the crate."""
    cached_module_verdict_count: int = 8192
    """The most recent verdicts that are kept for one crate. They take half a megabyte."""
    min_query_timeout_seconds: float = 60
    """A function is slow if one query of a baseline or acceptance run takes this long, and longer than `--timeout`."""
    slow_function_restart_count: int = 8
    """Times that a baseline starts again without further slow functions."""
    crate_run_seconds_per_function: float = 1
    """Added to the timeout of a run on the whole crate, for each function. Real crates take a twentieth of it."""
    precheck_run_seconds: float = 600
    """For a Verus run with which `bench` checks a task's crate."""
    task_grace_seconds: float = 10
    """A `bench` worker that exceeds the timeouts of a task by this much is hung, and is replaced."""
    ci_timeout_share_factor: int = 2
    """`ci` gives a target this multiple of an equal share of the remaining time, because most use far less."""
    report_deadline_fraction: float = 0.8
    """Of the time until a caller's deadline, which must not cancel a failure report."""
    search_deadline_fraction: float = 0.97
    """Of the time until a caller's deadline. The rest is for the report."""
    max_run_seconds: float = 24 * 3600
    """For a Verus run whose caller has no deadline."""
    process_head_start_seconds: float = 0.02
    """Lets a Verus process start before Python becomes busy."""
    acceptance_poll_seconds: float = 0.01
    """The interval at which a waiting proof tests whether its batch is complete."""
    listed_reason_count: int = 5
    """Reasons for dropped annotations that are recorded for one attempt."""
    listed_clause_count: int = 8
    """Clauses in a failure report. With the obligations and the missing facts, they fit one screen."""
    reported_state_characters: int = 400
    """A longer state does not help a reader."""

    # SMT queries, in Z3's resource units. Verus allows a query 30 million.

    candidate_rlimit: int = 300_000
    """For a check of generated annotations only."""
    rlimit_per_context_byte: int = 1
    """Added to `candidate_rlimit` for each byte of the query's context, which Z3 has to internalise."""
    goal_rlimit_factor: int = 8
    """Multiplies that sum for a check that includes one of the user's obligations."""
    claim_rlimit_factor: int = 2
    """Multiplies that sum for one claim or obligation of a costly query, whose failed checks have used that sum.
    A query's only obligation gets twice as much."""
    claim_cost_factor: int = 2
    """If a claim of such a query without loop clauses held, that sum is at least this multiple of its resources."""
    max_observed_rlimit: int = 1_500_000
    """The most to which the sum grows in that way."""
    cheap_step_rlimit_factor: float = 1 / 16
    """Multiplies that sum for the first check of a supporting step. Most valid steps need a third of the product."""
    support_reduction_rlimit_factor: float = 1 / 3
    """Multiplies that sum for a check whether a proved claim needs fewer supporting steps."""
    shallow_instantiation_depth: int = 12
    """Generations of quantifier instances in a query that is costly or has exhausted an rlimit. Verus allows 100."""
    label_group_count: int = 4
    """Parts into which labels that exhaust an rlimit together are split. Halves usually exhaust it again."""
    step_core_count: int = 3
    """Unsat cores of the supporting steps that are tried for one claim. Each may hold a false step."""
    last_pass_rlimit_factor: int = 4
    """Multiplies that sum when the tactics have no new step, and the goals that exhausted it are attempted again."""
    max_rlimit: int = 20_000_000
    """For any check. A proof that needs more would be too close to Verus's limit."""
    retry_rlimit_factor: int = 5
    """Multiplies that sum when a measure or an invariant that exhausted it is checked again."""
    retries_per_query: int = 4
    """Measures, and invariants that equate or quantify a call, that are checked again."""
    exhausted_retries_per_query: int = 2
    """Other invariants without a quantifier are checked again until this many retries have exhausted their rlimit."""
    minimisation_rlimit_factor: int = 3
    """A subset of a proof is rejected if it needs more than this multiple of the proof's resources."""
    solver_seconds_per_unit: float = 1e-5
    """Several times Z3's usual rate. A slower check is ignoring its rlimit, and its process is stopped."""
    idle_solver_count: int = 2
    """Z3 processes kept between the rounds of one target. Loading a context takes about 0.1 s."""
    conjecture_count: int = 32
    """Unproved conjectures that are assumed together to find a core."""
    core_rlimit_factor: int = 2
    """Multiplies a candidate's rlimit for a check that only directs the search: for a core, or for what fails."""
    core_check_count: int = 250
    """Checks for one core, after which its remaining obligations count as open. Most take a few milliseconds."""
    core_exhausted_check_cost: int = 40
    """The number of those checks that one which exhausts its rlimit counts as."""
    listed_fact_count: int = 5
    """Missing facts that a reader can take in. A larger core is searched for redundant ones."""
    subgoal_count: int = 24
    """Assertions into which the report splits one failed obligation."""
    single_quantifier_count: int = 6
    """Quantified conjectures that the report assumes one at a time, if together they exhaust the rlimit."""
    weak_contract_callee_count: int = 4
    """Callees that are replaced, one at a time, by their contracts to show that one is too weak."""
    weak_contract_call_count: int = 3
    """The last calls of such a callee that the evidence lists."""
    stability_seeds: tuple[int, ...] = (1, 2)
    """A minimised proof that also verifies with these Z3 seeds is preferred."""
    replay_setup_seconds: float = 60
    """Added to the time that a replayed query's rlimit allows."""
    solver_command_seconds: float = 30
    """For a Z3 command other than a check."""

    # `simplify` and `stabilize`. A load is a fraction of a query's rlimit.

    original_proof_rlimit: int = 90_000_000
    """For the replay of the user's own proof: three times Verus's default."""
    reduction_rlimit_factor: int = 2
    """A shorter proof may use this multiple of the original's resources, plus `reduction_rlimit`."""
    reduction_rlimit: int = 100_000
    """About 30 ms. Checks that fail are most of the cost of `simplify`, and some run to their rlimit."""
    max_reduction_rlimit: int = 10_000_000
    """Above this, a third of Verus's default, a shorter proof may use no more than the original."""
    checks_per_removed_clause: int = 4
    """After each, the statements that fail without the loop clause are removed with it."""
    matched_lemma_count: int = 60
    """Lemmas, the most relevant first, whose conclusions are matched with a claim."""
    calls_per_block: int = 2
    """Lemma calls that are tried in the position of one block."""
    arithmetic_call_count: int = 24
    """Lemma calls from which the replacement of one `nonlinear_arith` assertion is selected."""
    measured_seed_count: int = 10
    """The default of `stabilize --seeds`."""
    measured_failure_count: int = 3
    """Failing seeds after which the measurement of a function ends. Each can take Z3 ten seconds or more."""
    screening_seed_count: int = 3
    """Seeds after which the measurement of a function ends if its load stays below `cheap_load`."""
    cheap_load: float = 0.01
    """At Verus's default rlimit, about 0.1 s."""
    nearly_exhausted_load: float = 0.8
    """A function with a higher load under some seed is reported."""
    repaired_load: float = 0.5
    """The repair of a function ends at this load."""
    repair_seed_count: int = 3
    """Seeds, the costliest first, with which a repair is selected. The result is measured with all."""
    rlimit_excess_factor: int = 3
    """The multiple of its rlimit up to which a query is run, so that a partial repair shows as progress."""
    first_pass_rlimit: int = 3_000_000
    """For a check in the first pass over the repairs: one or two seconds."""
    required_gain: float = 0.03
    """The fraction of the costly queries' resources that removals must save, or that a new lemma must take over."""
    cost_noise: float = 0.15
    """The fraction by which an irrelevant edit often changes a query's resources. A scope or trigger must save more."""
    repair_attempt_count: int = 5
    """Results for one function that Verus checks, since the search only approximates their resources."""
    undo_step_count: int = 12
    """Groups of applied repairs that are undone on trial, to shorten the patch."""
    rewrites_per_rule: int = 32
    """Scopes, and new triggers, for one function. Each is compiled as a copy of its statement."""
    early_replacement_count: int = 4
    """Those that are tried before lemmas are extracted, which makes a larger patch but helps more often."""
    scoped_step_count: int = 6
    """Steps that are moved into one `assert .. by`."""
    hidden_definition_count: int = 64
    """Spec functions, the nearest first, that may be hidden in one function."""
    revealed_definition_count: int = 8
    """The nearest of those. They may be revealed in some queries, and are tried even if an unsat core has them."""
    local_reveal_count: int = 5
    """Assertions and invariants for which one hidden definition may be revealed locally."""
    extracted_lemma_count: int = 4
    """Assertions and invariants of one function, the costliest first, that may become lemmas in one pass."""
    extracted_cost_factor: float = 2.5
    """Checked alone, each must use this multiple of the resources of its query's first obligation."""
    lemma_premise_count: int = 40
    """Facts from which the preconditions of one such lemma are selected."""
    suspect_option_count: int = 4
    """Of those facts, the ones that are left out in turn if all together exhaust the rlimit."""
    rlimit_repair_timeout_fraction: float = 0.4
    """The part of its timeout that `prove` spends on these repairs, for a function that fails only by its rlimit."""

    # Interpreter and counterexample search. A step is a loop iteration, a call or a quantifier instance.

    run_steps: int = 1500
    """Steps of one run: enough for three nested loops over seven elements."""
    long_run_steps: int = 12_000
    """Steps of one run when none terminates within `run_steps`, as with a constant loop bound."""
    divergence_steps: int = 30_000
    """Steps of a run that is suspected of nontermination, or that rechecks a counterexample."""
    expression_steps: int = 10_000
    """Steps to evaluate one specification."""
    quantifier_magnitude: int = 40
    """An unbounded variable takes every integer up to the state's largest, capped at this."""
    exact_evaluation_steps: int = 300_000
    """Steps to evaluate one `by (compute)` claim."""
    ghost_code_steps: int = 3000
    """Steps for a precondition or ghost statement during a run: two nested quantifiers over 50 elements."""
    sampled_run_count: int = 60
    """Runs of a function that supply loop states."""
    sampled_run_steps: int = 25_000
    """Total steps of those runs and of generating their inputs."""
    recorded_iteration_count: int = 17
    """Iterations that are all recorded. Of the later ones, the pairs at powers of two and the last two are."""
    dense_visit_count: int = 300
    """Visits in a run after which each further loop entry records only its first two and last two iterations."""
    coverage_steps: int = 40_000
    """Total steps of coverage-guided fuzzing."""
    min_changing_runs: int = 12
    """No fuzzing is needed if each variable changes in this many runs."""
    sample_steps: int = 20_000
    """Steps to generate one input. A condition on every pair among 64 elements takes a tenth of it."""
    sample_change_count: int = 400
    """Local-search changes to one input: enough to fill a 7 by 7 grid several times."""
    law_sample_count: int = 150
    """Arguments on which a model of a trait must satisfy each of the trait's lemmas."""
    quick_search_input_count: int = 120
    """Inputs of the first counterexample search, and of the one that runs beside an acceptance run."""
    full_search_input_count: int = 6000
    """Inputs of the second counterexample search, for failures that need a boundary value."""
    counterexample_slice_seconds: float = 0.3
    """How long that search runs at a time while the rules are running. It delays each of their solver checks."""
    counterexample_pause_seconds: float = 2
    """The pause after each such slice."""
    search_steps_per_input: int = 200
    """Mean steps that a counterexample search may spend on an input."""
    shrink_run_count: int = 600
    """Runs to shrink a counterexample. Halving a 64-bit integer takes 64."""
    scaling_run_count: int = 3
    """Runs that show whether a function ends early, before and after its constants are scaled down."""
    divergence_check_count: int = 3
    """Runs beyond the step limit that are repeated to see whether they diverge."""
    sample_pass_count: int = 6
    """Passes over a sample's conditions. Changes that still undo each other after that do not converge."""
    constant_source_count: int = 12
    """Spec functions that are scanned for constants to sample."""
    common_feature_runs: int = 4
    """A coverage feature of this many runs is no reason to keep another."""
    local_search_depth: int = 24
    """Nested subformulas and unfolded definitions that the local search enters."""
    unfolded_argument_size: int = 100
    """Nodes of an argument of such a definition. A recursion that repeats a parameter grows them exponentially."""
    variant_draw_count: int = 12
    """Values that are drawn to satisfy one variant test."""
    steps_per_value: int = 4
    """Steps for one generated value, so that nested arrays exhaust the step limit and not the memory."""
    generated_value_depth: int = 4
    """Nesting of a generated value of a recursive datatype."""
    free_sequence_length: int = 12
    """A sequence in a sampled state grows beyond this only to match a constant."""
    max_enumerated_range: int = 4096
    """When states are sampled, a quantifier over a wider range is tested only near its ends."""
    constant_sequence_length: int = 1024
    """The length to which a sequence grows to match a constant."""
    confirmation_count: int = 3
    """Counterexamples of one function that are compiled and submitted to Verus."""
    confirmation_seconds: float = 120
    """For each of those Verus runs."""
    confirmation_fuel: int = 24
    """The most fuel that a recursive function gets in such a run."""
    counterexample_delay_seconds: float = 2.0
    """The longest wait for a first failed proof, and the pause before the second search."""
    memo_size: int = 100_000
    """Results kept for one spec function: about 30 MB."""
    integer_bit_count: int = 4096
    """Of a product or power. Repeated squaring would otherwise exhaust the memory within the step limit."""
    max_sequence_length: int = 1 << 18
    """Larger than the tables that programs allocate, and built in milliseconds."""
    function_result_count: int = 7
    """Different results of a generated function value."""
    distinct_feature_count: int = 4
    """Iteration numbers and change counts from this one on are one coverage feature."""
    scaled_constant_ratio: int = 5
    """Constants down to this divisor of the largest bound scale with it, like an offset of 1000 in a table of 2001."""
    min_scaled_size: int = 64
    """The smallest size constant that is scaled down."""
    max_scaled_size: int = 1 << 24
    """A larger constant is usually a limit against overflow."""
    terminating_magnitude: int = 100
    """A terminating loop stays within `divergence_steps` if its inputs and constants are below this."""

    # Contract inference

    postcondition_candidate_count: int = 4000
    """Template instances evaluated. Most functions have a few hundred."""
    precondition_candidate_count: int = 1500
    """Template instances evaluated."""
    contract_input_count: int = 150
    """Inputs on which candidate clauses are tested. A false clause that survives costs a failed proof search."""
    contract_mutant_count: int = 24
    """Mutants of the body that rank postconditions."""
    precondition_steps: int = 4_000_000
    """Total steps to select preconditions. Only deeply recursive spec functions reach it."""
    satisfiability_sample_count: int = 200
    """Attempts to find an input that satisfies a new `requires`."""
    implication_check_seconds: int = 30
    """For the Verus run that compares sets of clauses."""
    contract_application_count: int = 120
    """Of one spec function: about all the ways to fill three parameters from five terms."""
    contract_term_count: int = 8
    """Of each type. The templates over pairs and triples grow with its cube."""
    contract_polynomial_variable_count: int = 4
    """Inputs in a quadratic that is fitted to an output."""
    contract_field_depth: int = 2
    """Nested fields and payloads that a clause may read."""
    contract_term_size: int = 60
    """Nodes in a symbolic value. Substitution could otherwise double its size with each statement."""
    wrong_states_per_mutant: int = 6
    """Exit states in which a mutant differs from the function."""
    mutant_run_steps: int = 300
    """For one run of a mutant."""
    postcondition_clause_count: int = 4
    """In one contract. More are slow to review."""
    alternative_contract_count: int = 3
    """Sets of postconditions that are tried and compared."""
    precondition_clause_count: int = 10
    """In one contract."""
    precondition_run_steps: int = 400
    """For one run on a sampled input."""
    precondition_sample_steps: int = 150_000
    """Interpreter steps to sample the inputs for one set of clauses."""
    scored_passing_count: int = 80
    """Passing inputs on which a candidate precondition is scored."""
    scored_failing_count: int = 40
    """Failing inputs on which it is scored."""
    weaker_precondition_count: int = 2
    """Replacements that are tried for each selected precondition."""
    contract_timeout_share: float = 0.5
    """Of a target's timeout, for each function that one set of clauses needs proved."""
    weaker_precondition_timeout_factor: float = 2.5
    """A weaker precondition may take this many times as long to prove as the strongest did."""
    contract_callee_count: int = 6
    """Callees, nearest first, whose postconditions may be strengthened for one target."""
    safe_input_size: int = 1000
    """The smallest bound that is tried against overflow. Even a cubic sum up to this fits an `i32`."""

    # Loop invariants

    max_paths: int = 24
    """Paths that symbolic execution follows through one block. Further ones are merged."""
    min_condition_states: int = 3
    """States that satisfy a premise. What holds under a rarer one is probably a coincidence."""
    exit_condition_size: int = 5
    """Nodes in a fact of the loop head that is repeated in the condition of its normal exit."""
    min_state_count: int = 8
    """With fewer states, most fitted equations and matched calls are coincidences."""
    max_product_size: int = 12
    """Nodes in a product that gets bounds and an entry value, exclusive."""
    max_linear_modulus: int = 100
    """Z3 proves linear steps modulo a literal up to this by itself, and can ignore its rlimit if it has the lemmas."""
    max_exit_goals: int = 3
    """Nonlinear goals that are asserted after a loop."""
    max_exit_equations: int = 2
    """Nonlinear equations from which each of those is tried."""
    max_literal_rates: int = 2
    """Growth rates taken from the function's literals, beside the one that interval analysis gives."""
    max_ordered_terms: int = 4
    """Comparisons of the body whose operands are ordered, and counters whose progress is compared."""
    max_literal_bounds: int = 2
    """Nearest constants, and nearest literals, that bound a variable from above."""
    max_coefficient: int = 1000
    """In a fitted equation. Larger ones indicate overfitting."""
    max_monomials: int = 7
    """In a fitted equation."""
    min_surplus_rows: int = 4
    """Distinct states beyond the rank of the system that a fit needs."""
    max_equation_conditions: int = 6
    """Premises under which equations are fitted separately."""
    max_equation_phases: int = 4
    """Orders of compared operands under which equations are fitted separately."""
    max_quadratic_factors: int = 6
    """Terms that are multiplied in a fit of degree 2."""
    max_cubic_factors: int = 3
    """Terms that are multiplied in a fit of degree 3."""
    frame_relevance_depth: int = 2
    """Facts such as `n == a.len()` that are followed from the variables that a loop uses."""
    max_measure_terms: int = 5
    """Terms that are combined in pairs into measures."""
    max_lexicographic_terms: int = 3
    """Parameters, or distances from a type's maximum, that are combined into lexicographic measures."""
    max_counter_measures: int = 2
    """Sampled measures of a loop that a counter bounds. The first is almost always right."""
    max_input_properties: int = 2
    """Properties of the input, from the postconditions, for which further inputs are sampled."""
    subsumption_state_count: int = 20
    """States in which a quantifier's instances are listed, for two bound variables; twice as many for one."""
    interval_pass_count: int = 3
    """Of interval analysis: enough for `i <= n`, `n == a.len()` and `a.len() <= 100` in any order."""
    max_quantified_goal_variants: int = 30
    """Variants of a quantified goal that hold in the samples and become candidates."""
    max_existential_goal_variants: int = 2
    """The same for an existential goal that holds as it is."""
    max_scalar_goal_variants: int = 5
    """The same for a goal that is no quantifier."""
    max_conditional_goal_variants: int = 4
    """Variants under a condition, for a goal of which no variant holds outright."""
    max_varied_indices: int = 3
    """Index terms, or counters, that are substituted into a goal or a call."""
    max_moving_indices: int = 2
    """Index terms that are also excepted from a goal, offset by one, or substituted into an argument."""
    max_restricted_quantifiers: int = 3
    """Quantifiers of one goal that are restricted separately."""
    max_restricted_pair_quantifiers: int = 2
    """Quantifiers of one goal whose two variables are restricted together."""
    max_seeds_per_function: int = 2
    """Calls of one spec function whose arguments are varied."""
    max_literal_seeds: int = 6
    """The limit instead, for calls that differ only in literal arguments."""
    max_unused_functions: int = 2
    """Spec functions that nothing uses and whose calls are enumerated."""
    max_outer_element_arguments: int = 2
    """Sequences whose element at an outer loop's index is tried as an argument."""
    max_outer_increment_calls: int = 2
    """Recursive calls in the outer loop's candidates that are unfolded for an inner loop."""
    matched_state_count: int = 5
    """States in which calls of spec functions are compared with variables."""
    matched_transition_count: int = 2
    """Transitions in which their increments are compared."""
    matched_state_choices: int = 40
    """States, or transitions, from which those are selected."""
    max_equivalent_calls: int = 4
    """Calls with the same values that are tried in a sum or a difference."""
    range_state_count: int = 48
    """States in which a range is tested. The resulting candidate is then tested in all."""
    range_end_width: int = 6
    """Indices that are tested at each end of a long range."""
    max_witness_indices: int = 50
    """Indices of a range that are tested for an `exists`."""
    max_boundary_indices: int = 4
    """Index terms that may end a range, or instantiate the other variables of a quantifier."""
    max_range_ends: int = 2
    """Counters, lengths and stated ranges, each, that supply the ends of a claim's ranges."""
    max_similar_relations: int = 2
    """Relations of one form, subject and spec function."""
    max_relation_conditions: int = 4
    """Premises under which calls of spec functions are matched separately."""
    max_known_elements: int = 4
    """Elements of an array literal whose values become facts."""
    max_recursion_group: int = 6
    """Mutually recursive functions for which measures are inferred together."""
    max_measure_assignments: int = 500
    """Choices of one term for each function of a recursion group, for one component of the measure."""
    max_symbolic_value_size: int = 300
    """Nodes in a symbolic value. A larger value becomes unknown."""
    max_sampled_states: int = 96
    """States in which a candidate is evaluated. More states refute few further candidates."""
    large_state_steps: int = 1000
    """Steps to test a formula on the states with large numbers or sequences, once the small ones satisfy it."""
    min_small_state_count: int = 24
    """With fewer small states, the large ones get all remaining steps."""
    late_iteration: int = 12
    """Iterations of a loop from which only some states of a run are sampled."""
    late_visit_count: int = 8
    """The number of those states for each run, unless there are too few runs to supply `max_sampled_states`."""
    max_sampled_transitions: int = 80
    """Pairs of consecutive head states kept for one loop."""
    sampled_term_steps: int = 400
    """Interpreter steps for one term in one state; sufficient for small inputs."""
    max_field_terms: int = 8
    """Fields of one struct that templates use as terms."""
    goal_unfolding_depth: int = 3
    """Levels of spec functions that are unfolded to find goals and calls."""
    max_unfolded_goal_size: int = 250
    """Nodes in an unfolded goal."""
    max_loop_goals: int = 60
    """Goals of one loop."""
    max_goal_variants: int = 150
    """Weakened forms of one goal."""
    max_strengthened_candidates: int = 3
    """Unproved candidates of one loop that are strengthened, and paths along which each is."""
    max_similar_functions: int = 3
    """Functions whose loop invariants are adapted to one loop."""
    max_clause_renamings: int = 24
    """Assignments of a loop's variables to those of one invariant of another function."""
    max_adapted_variants: int = 120
    """Corrections of one false invariant, or renamed invariants for one loop, that are tested on samples."""
    max_adapted_candidates: int = 4
    """Those of `max_adapted_variants` that become candidates."""
    corrected_statement_count: int = 2
    """The user's lemma calls, and their failing assertions, of which corrections are tried."""
    correction_count: int = 16
    """Corrections of one such statement."""
    max_template_terms: int = 1000
    """Terms that one template may generate for one loop."""
    max_template_candidates: int = 80
    """Of those, the terms that are accepted."""
    template_steps: int = 600_000
    """Interpreter steps that one template may use to test its terms on the head states of one loop."""
    max_element_claims: int = 70
    """Claims about one element for which a range is inferred."""
    max_ranges_per_claim: int = 3
    """Ranges kept for one such claim."""
    max_conditions_per_claim: int = 2
    """Premises kept for a claim that some state refutes."""
    max_boundary_relations: int = 8
    """Relations between the last output, the neighbouring inputs and the variables of one loop."""
    max_call_seeds: int = 10
    """Calls of spec functions whose arguments are varied."""
    max_calls_per_seed: int = 500
    """Variants of one such call."""
    max_continued_calls: int = 32
    """Further variants, whose arguments start at those of the call."""
    max_quantified_candidates: int = 16
    """For one loop, and as many of low priority. With more, each query takes tenths of a second."""
    max_pairwise_candidates: int = 6
    """Of those, the ones with several variables, whose instances grow quadratically."""
    max_conditional_calls: int = 4
    """Conditional candidates that call spec functions, each of which the solver unfolds."""
    unfiltered_candidate_count: int = 10
    """With more costly candidates than this in one loop, a first search omits the redundant ones."""
    essential_search_candidate_count: int = 6
    """With more costly candidates than this, a failed first round is followed by a search with the essential ones."""
    min_inessential_candidates: int = 5
    """Candidates that such a search must omit to be worth its rounds."""
    unselective_candidate_count: int = 6
    """With more costly candidates than this in the loops so far, a first search omits the irrelevant ones."""
    definitions_per_variable: int = 2
    """Candidates that give the value of one variable, or of one range of its elements, in that search."""
    equations_per_function: int = 2
    """Equations about one recursive function after which that search keeps only definitions and goals."""
    similar_candidate_count: int = 2
    """Unquantified candidates about one subject after which another must refute a perturbed state that they allow."""
    perturbed_state_count: int = 24
    """Sampled states whose variables are perturbed for that test."""
    max_subsumed_candidates: int = 2
    """Candidates kept, with low priority, of those whose range another one covers."""
    max_loop_measures: int = 5
    """Measures for one loop. They are tried in turn."""
    max_witness_hints: int = 6
    """Witness assertions for one loop."""
    witness_choice_count: int = 200
    """Tuples of terms that are tested as the witness of one `exists`."""
    exit_witness_count: int = 3
    """Of those, the ones that are named at one exit. Its few states seldom tell them apart."""
    max_sentinel_iterations: int = 2
    """Iterations for which a variable may keep its initial value, as the third largest element does."""
    max_exact_digit_count: int = 10
    """Cases of a term that counts the digits of a number which a loop divides."""
    max_unranked_dividend: int = 10_000
    """A number up to this with more digits bounds that loop's iterations itself."""
    rank_digit_count: int = 4
    """A larger one is written with this many digits of a larger base."""
    max_lemma_rate: int = 2**31 - 1
    """A larger increment of a recursive function comes from a type rather than from a precondition."""
    computed_bound_fuel: int = 100
    """The largest constant argument at which a recursive function is unfolded completely, to bound its other values."""
    max_arithmetic_hints: int = 18
    """`nonlinear_arith` or `bit_vector` assertions at one location. Each is a separate query."""
    factor_bound_size: int = 5
    """Nodes in a symbolic bound of a factor."""
    bit_assertion_count: int = 30
    """`bit_vector` assertions that are offered without search in one function."""
    residue_variable_count: int = 6
    """Modified integers that are related to a modulus."""
    residue_count: int = 3
    """Moduli of one loop, and conserved remainders for each."""
    word_iteration_count: int = 130
    """Iterations for which a loop is simulated on full-width samples: more than the bits of any integer."""
    word_mutation_count: int = 5
    """Mutants of each simulated state, on which relations between words and their hypotheses are selected."""
    word_term_count: int = 160
    """Terms of one type whose pairs are joined by each bit operator."""
    word_relation_size: int = 20
    """Nodes in the three terms of such a relation. Larger ones are mostly coincidences of the samples."""
    word_hypothesis_count: int = 32
    """Hypotheses of a `bit_vector` assertion of a verification condition."""
    function_word_size: int = 20_000
    """Nodes in the translations of all verification conditions of a function and their hypotheses, in one round."""
    word_assertion_count: int = 30
    """Steps that prove verification conditions by `bit_vector`, at one location."""
    bit_sample_count: int = 128
    """Sampled values on which a conjecture about bit operations is tested."""
    bit_instance_count: int = 40
    """Instances of one bit pattern of a specification that are evaluated at one location."""
    division_step_count: int = 24
    """Steps about quotients, remainders and products at one location."""
    arithmetic_spec_term_count: int = 400
    """Subterms of one unfolded clause that are searched for arithmetic."""
    enumeration_state_count: int = 14
    """States in which enumerated terms are compared. An equality is then confirmed in all sampled states."""
    max_enumerated_cost: int = 5
    """Variables and unary operators in an enumerated term."""
    max_operator_applications: int = 400
    """Enumerated terms for each operator and cost."""
    max_operator_evaluations: int = 1500
    """Different argument values on which one operator of an enumeration is evaluated."""
    perturbation_count: int = 400
    """Perturbations of each modified variable that are tested against a loop's candidates."""
    max_resumed_runs: int = 300
    """Of those that the candidates allow, the ones from which the function is resumed to see whether it fails."""
    resumed_run_steps: int = 500
    """Interpreter steps of such a run."""
    max_perturbed_states: int = 48
    """Perturbed states that are unsafe, and as many others, for which clauses are enumerated."""
    max_validation_states: int = 400
    """Further sampled states in which an enumerated clause must hold. Among so many clauses, some hold by chance."""
    validation_seeds: tuple[int, ...] = (3, 4)
    """The seeds of the runs that supply those states."""
    max_enumerated_indices: tuple[int, int] = (8, 5)
    """Values of each index in the instances of an enumerated clause with one and with two indices."""
    max_read_depth: int = 3
    """Nested reads of collections in an enumerated clause: `rows[index_by_id[ids[k]]]` has three."""
    max_level_reads: int = 40
    """Reads that are evaluated at each of those levels."""
    max_ground_reads: int = 10
    """Reads without a bound variable that a quantified clause may use."""
    max_seed_terms: int = 40
    """Subterms of the specifications and the code that an enumerated clause may use."""
    min_defined_fraction: float = 0.5
    """Of the instances, those in which an element must be a valid index or key to be used as one."""
    max_range_counters: int = 3
    """Counters that may bound the indices of an enumerated clause."""
    max_clause_premises: int = 48
    """Formulas, with their complements, that may be premises of an enumerated clause."""
    max_clause_comparisons: int = 1200
    """Comparisons that, with their complements, may be conclusions of an enumerated clause."""
    min_clause_support: int = 12
    """Sampled instances that must satisfy the guards of an enumerated clause."""
    min_refuted_states: int = 2
    """Perturbed states that an enumerated clause must newly refute, unless one of them is unsafe."""
    equivalent_clause_count: int = 3
    """Enumerated clauses that are kept among those that refute the same instances, in case some are false."""
    max_validated_clauses: int = 120
    """Enumerated clauses of one loop that are tested in the validation states."""
    max_needed_clauses: int = 4
    """Of those, the ones that become candidates because they refute unsafe states."""
    max_extra_clauses: int = 2
    """Further ones that refute other perturbed states."""
    clause_pass_count: int = 2
    """Times that clauses are selected for one loop, each for new perturbed states that the earlier clauses allow."""
    used_definition_depth: int = 5
    """Levels of calls through which hints look for the spec functions that the target depends on."""
    used_definition_width: int = 24
    """Functions whose calls are followed at each of those levels."""
    max_revealed_literals: int = 12
    """String literals that get a `reveal_strlit`."""
    equalities_per_subject: int = 2
    """Enumerated equalities about one set of modified variables; conserved joins are counted apart."""
    max_lemma_subjects: int = 4
    """Calls of recursive functions about which lemmas are conjectured."""
    max_tree_lemma_subjects: int = 6
    """Replaces `max_lemma_subjects` for functions of a tree, whose lemmas are few."""
    generalised_claim_count: int = 2
    """Claims of one loop, or of a body without loops, that become lemmas."""
    boundary_tree_count: int = 12
    """Sampled trees in which an argument and a predicate's bound are moved next to the keys."""

    boundary_key_count: int = 4
    """The integers of one such tree that are taken as keys."""

    chain_lemma_count: int = 5
    """Closed forms and orders that are conjectured from one precondition about neighbouring elements."""

    count_bound_term_count: int = 4
    """Variables whose sums and differences are tried as bounds on a quantified count."""

    fitted_call_count: int = 3
    """Calls in a loop's goals that no candidate describes, and that are fitted as polynomials of the variables."""
    lemma_call_count: int = 8
    """Calls of one conjectured lemma at one location."""
    lemma_bound_count: int = 3
    """Upper bounds, and lower bounds, that are conjectured for one term."""
    lemma_constant_count: int = 12
    """Literals that are tried as bounds and as factors of bounds."""
    explored_formula_count: int = 200
    """Clauses and unfolded definitions that are searched for recursive functions and for facts about them."""
    quantified_lemma_count: int = 6
    """Lemmas of the crate that are stated as `assert forall`."""
    retried_lemma_count: int = 3
    """Conjectured lemmas that the tactics attempt after their plain induction has failed."""
    core_lemma_effort_count: int = 2
    """Effort levels of the tactics for such a lemma if it is in the core."""
    lemma_sample_count: int = 40
    """Inputs on which a conjectured lemma is tested."""
    lemma_bound_bit_count: int = 64
    """Of a computed value that becomes a bound in a lemma."""
    min_defined_sample_fraction: float = 0.6
    """Of a lemma's samples, on which its subject must have a value. The others are too large to evaluate."""
    combined_operand_count: int = 8
    """With more related terms than this, an experiment combines none of them."""
    size_law_set_count: int = 6
    """With more counted sets of one type than this, their sizes are compared in pairs only, not in triples."""
    pushed_literal_length: int = 4
    """The longest `seq![..]` whose concatenation is rewritten to pushes."""
    continuation_state_count: int = 6
    """Choices of loop variables for the state with which a decoder continues after the output so far."""
    loop_fuel: int = 3
    """One unfolding for the step, and two for base cases such as `fib(0)` and `fib(1)`."""
    small_state_magnitude: int = 40
    """Spec functions are cheap to evaluate up to this number or length."""
    frame_read_count: int = 3
    """Reads as in `forall|k| a[k] == b[k]`. A goal is no less plausible for having more."""
    max_bound_offset: int = 1
    """The largest `c` in a candidate `a <= b + c`."""
    long_run_iteration_count: int = 3
    """A sampled run with this many iterations counts as long."""

    # Terms

    normal_term_size: int = 4000
    """Nodes in a normal term. Each `let` that uses the previous one twice doubles the size."""
    unfolding_depth: int = 8
    """Successive unfoldings at the head of one term."""
    polynomial_term_count: int = 64
    """Terms in an expanded product. A larger product is treated as an atom."""
    trigger_count: int = 3
    """Alternative triggers of one quantifier. Each is another opportunity for a matching loop."""
    trigger_candidate_count: int = 8
    """Subterms that are combined into multi-pattern triggers."""

    # Tactics

    tactic_obligation_count: int = 8
    """Failed obligations added in one round. Later ones often hold once the first does."""
    bit_law_term_count: int = 12
    """Bit operations of one goal about which laws are conjectured."""
    simplified_slice_count: int = 60
    """Sequence terms of one goal that are searched for identities."""
    sequence_alias_depth: int = 2
    """Equalities that are followed when a sequence is traced to its sources."""
    certificate_work: int = 200_000
    """Tableau entries and polynomial terms that the search for one certificate may compute: about 0.3 s."""
    function_certificate_work: int = 2_000_000
    """The same for all verification conditions of a function in one round."""
    certificate_degree: int = 5
    """The highest degree of a polynomial that a substitution may create."""
    certificate_split_depth: int = 48
    """Nested case splits in that search."""
    certificate_product_rounds: int = 10
    """Times that one case gets products which add monomials."""
    certificate_round_products: int = 4
    """Products of two inequalities that are added before the simplex method runs again."""
    certificate_step_count: int = 40
    """Steps of one certificate."""
    region_step_count: int = 60
    """Steps of all certificates at one location. The shortest certificates are taken first."""
    purified_atom_count: int = 80
    """Atoms of a problem, beyond which no definition is unfolded and no congruence is added."""
    nonlinear_definition_size: int = 80
    """Nodes in an unfolding that becomes a premise of `nonlinear_arith`, exclusive."""
    pattern_binding_count: int = 3
    """Ways in which one pattern may match one term."""
    first_induction_count: int = 2
    """Inductions that are attempted together with the direct proof."""
    tabulated_call_count: int = 2
    """Calls on one bounded variable whose values are tabulated."""
    lemma_application_count: int = 2
    """Ways in which another function is applied to the parameters of an explored one."""
    bit_vector_range_count: int = 2
    """Variables with a small range over which one `bit_vector` claim is split."""
    bit_law_value_count: int = 4
    """Values that are listed for a bit operation whose operands the path condition restricts."""
    bit_law_atom_count: int = 2
    """Operands that a bit operation is conjectured to equal."""
    tactic_unproved_candidate_count: int = 6
    """Unproved loop clauses outside the core that become goals once the core is exhausted."""
    tactic_unsampled_clause_count: int = 2
    """Of those, the ones whose preservation is a goal from the start if there is no core."""
    tactic_conjecture_count: int = 8
    """Obligations of conjectures added in one round."""
    alternative_count: int = 3
    """Attempts, such as a direct proof and two inductions, that share one round."""
    tactic_rounds_per_effort: int = 3
    """Rounds at one effort level, while splitting keeps producing smaller goals."""
    induction_scheme_count: int = 4
    """Induction schemes tried for a lemma."""
    exit_branch_count: int = 4
    """Final branches of a body that each get their own proof."""
    goal_depth: int = 12
    """Nested splits of a goal."""
    goal_size: int = 1500
    """Nodes in a claim that is split. A larger one is too long to print in a proof."""
    goal_field_depth: int = 3
    """Nested fields in which a receiver or a collection is looked for."""
    related_function_depth: int = 3
    """Calls between a goal and the spec functions by which lemmas and induction schemes are selected for it."""
    variant_case_count: int = 24
    """Variants of an enum by which a failing goal is split."""
    new_goal_count: int = 14
    """Goals created in one round. Beyond this it is cheaper to learn first which of them fail."""
    unchecked_goal_count: int = 6
    """With more open goals than this, tactics run only on those that are known to fail."""
    attempted_goal_count: int = 10
    """Goals that tactics run on in one round."""
    full_share_goal_count: int = 3
    """Goals that each get the whole of the tactics' limits. More goals share them."""
    min_goal_share: float = 0.4
    """The smallest share."""
    round_step_count: int = 120
    """Steps generated in one round. A pool of several hundred takes the solver half a minute."""
    chaining_generations: ByEffort = (3, 5, 7)
    """Iterations of forward chaining on one goal."""
    instance_only_generations: int = 3
    """Further generations when only quantifiers are instantiated."""
    chaining_term_count: ByEffort = (120, 300, 500)
    """New terms after which chaining stops. Matching time is quadratic in them."""
    chaining_step_count: ByEffort = (30, 70, 120)
    """Chained steps passed to the solver if they contain no propositional contradiction."""
    speculative_step_count: ByEffort = (10, 14, 14)
    """Steps of one goal that may fail and have a guarded form too. A failure costs 10 to 200 ms."""
    fact_unfolding_depth: int = 16
    """Nested unfoldings of a hypothesis. A temporal operator takes three."""
    fact_value_depth: int = 3
    """Nested unfoldings of a non-boolean term, to find its subterms."""
    fact_atom_count: int = 1200
    """Atoms taken from one formula. The invariant of a large system has several hundred."""
    fact_term_size: int = 600
    """Nodes in a term that may occur in a step."""
    sat_decision_count: int = 1500
    """Decisions in one propositional search, about 50 ms."""
    sat_depth: int = 200
    """Nested decisions, well within Python's recursion limit."""
    pattern_literal_count: int = 40
    """Literals of one formula used as patterns. More rarely change the best arguments."""
    pattern_unfolding_depth: int = 9
    """Unfoldings to find patterns, enough for two temporal operators."""
    binding_beam_width: int = 16
    """Partial bindings kept while pattern matches are joined."""
    typed_argument_count: int = 5
    """Terms tried, by type, for a variable that no pattern binds."""
    alias_count: int = 4
    """Equal terms tried where a term itself does not match."""
    sequence_source_count: int = 12
    """Sequences that one sequence term is traced back to."""
    sequence_offset_count: int = 2
    """Offsets tried between the indices of two related sequences."""
    instance_count: ByEffort = (6, 12, 24)
    """Quantifier instances in one generation."""
    instances_per_quantifier: ByEffort = (2, 4, 6)
    """Instances of one quantifier in one generation, so that it cannot displace the others."""
    instance_size: int = 300
    """Nodes in a quantifier instance."""
    witness_count: ByEffort = (4, 6, 10)
    """Witnesses for one existential goal in one generation."""
    constructed_witness_count: ByEffort = (8, 16, 24)
    """Further witnesses that apply a constructor, such as each kind of step of a transition system."""
    combined_witness_count: int = 4
    """The latest witnesses of hypotheses, whose sums and products are tried for an existential goal."""
    crate_lemma_call_count: ByEffort = (6, 12, 24)
    """Calls of the crate's lemmas in one generation."""
    calls_per_lemma: ByEffort = (2, 4, 8)
    """Calls of one of the crate's lemmas in one generation."""
    reused_step_count: ByEffort = (6, 10, 14)
    """Steps of other proofs that are tried for one goal."""
    ranked_step_count: int = 40
    """Steps of other proofs, the most relevant first, from which those are selected."""
    step_renaming_count: int = 2
    """Assignments of the target's variables to those of one such step."""
    vstd_lemma_call_count: ByEffort = (4, 12, 20)
    """Calls of vstd's lemmas in one generation."""
    small_crate_lemma_count: int = 12
    """In a crate with at most this many lemmas, each is also tried with arguments chosen by type."""
    vstd_broadcast_count: int = 4
    """Lemmas of vstd, and groups, that are enabled with `broadcast use` at one insertion point."""
    rewrite_step_count: int = 24
    """Calls on constants that equational lemmas rewrite for one goal."""
    nullary_lemma_count: int = 24
    """Lemmas with no parameters, with only `self`, or marked `broadcast`, of each category."""
    standing_variable_count: int = 4
    """Variables of one quantifier in such a lemma. With more, it is called only at the highest effort."""
    lemma_type_argument_count: ByEffort = (2, 4, 4)
    """Type instantiations of a lemma with no parameters."""
    lemma_receiver_count: int = 4
    """Receivers for a lemma whose only parameter is `self`."""
    index_induction_count: int = 4
    """Lemmas for one goal, each an induction on one of its indices in one direction."""
    proved_precondition_call_count: int = 1
    """Induction hypotheses of a scheme whose quantified preconditions become goals."""
    unfolded_call_count: int = 6
    """Recursive calls under a goal's quantifier that are equated with their definitions."""
    auxiliary_parameter_count: int = 7
    """Parameters of a generated lemma. More make it unreadable."""
    positive_call_count: int = 6
    """Applications of one function that a generated lemma proves positive."""
    reveal_depth: ByEffort = (4, 6, 6)
    """Nested definitions searched for functions to reveal."""
    reveal_fuel: ByEffort = (1, 2, 4)
    """Fuel of a recursive function. One with two recursive calls has 16 instances at fuel 4."""
    reveal_count: int = 16
    """Functions revealed at one location."""
    isolated_premise_count: int = 12
    """Premises of a `bit_vector` or `nonlinear_arith` assertion. More only slow the solver."""
    isolated_premise_size: int = 150
    """Nodes in such a premise."""
    isolated_premise_distance: int = 5
    """Shared-atom links from a claim to such a premise, enough to cross several `let`s."""
    bit_vector_claim_count: ByEffort = (3, 6, 10)
    """Claims of one goal passed to `bit_vector`. Each costs 60 ms."""
    bit_vector_law_count: ByEffort = (6, 14, 24)
    """Conjectures about single bit operations for one goal."""
    bit_vector_range_size: int = 16
    """Values of an index that are enumerated for `bit_vector`: the bytes of the widest integer."""
    bit_vector_claim_size: int = 900
    """Nodes in such a claim, after unfolding."""
    nonlinear_claim_count: ByEffort = (2, 4, 6)
    """Claims of one goal passed to `nonlinear_arith`. Each costs 60 ms, or 500 ms if it fails."""
    nonlinear_term_count: ByEffort = (3, 6, 10)
    """Nonlinear terms of one goal that get their standard facts."""
    computed_claim_count: int = 200
    """Conjuncts passed to `compute`. Each costs about a millisecond."""
    computed_value_count: ByEffort = (8, 16, 24)
    """Closed terms of one goal whose values are asserted."""
    computed_table_size: int = 80
    """Values of a variable for which a function is tabulated."""
    computed_unfolding_depth: int = 6
    """Unfoldings to find an operation that only `compute` evaluates."""
    sequence_identity_count: ByEffort = (6, 12, 20)
    """Slice identities asserted for one goal."""
    transition_instance_count: ByEffort = (2, 4, 8)
    """Argument lists that are tried for each transition of a state machine, to prove its `next` or `init`."""
    ordered_quotient_count: ByEffort = (3, 3, 4)
    """Quotients by one divisor that are compared in pairs. Each pair costs two `nonlinear_arith` queries."""
    nonlinear_dividend_count: int = 2
    """Dividends of one variable divisor in a `nonlinear_arith` query. With more, Z3 tends to ignore its rlimit."""
    inequality_sum_count: int = 3
    """Known inequalities that are added up to show that a lemma's arguments meet one of its bounds."""
    rescored_call_count: int = 24
    """Argument lists for one lemma that are tested against its bounds."""
    customary_lemma_count: ByEffort = (0, 2, 3)
    """Lemmas of vstd without parameters that are called because other proofs of the crate call them."""
    frame_law_count: ByEffort = (2, 3, 4)
    """Pairs of sequences whose slices are equated wherever their elements agree."""
    window_step_count: ByEffort = (6, 12, 20)
    """Slices that are restated, for one goal, as parts of a sequence that is known to equal another."""
    compared_call_count: int = 24
    """Applications of one function whose arguments are compared in pairs."""
    extensional_equality_count: ByEffort = (5, 12, 20)
    """Conjectured extensional equalities for one goal. Most fail."""
    conditional_equality_count: ByEffort = (0, 6, 12)
    """Of those, the ones for which the solver is also told to use extensionality in whichever case they hold."""
    membership_count: ByEffort = (2, 6, 10)
    """Sequence elements whose membership is asserted."""
    cardinality_member_count: int = 4
    """Inserted or removed elements by which two sets of a goal may differ."""
    cardinality_set_count: int = 4
    """Sets whose sizes are compared pairwise."""
    member_removal_set_count: int = 2
    """Of those, the sets from which each member is removed."""
    min_instance_score: tuple[float, float, float] = (1.0, 0.3, -1.5)
    """Of a quantifier instance, for each effort level."""
    min_lemma_score: tuple[float, float, float] = (3.0, 2.0, 1.0)
    """Of a call of one of the crate's lemmas, for each effort level."""
    min_small_crate_lemma_score: tuple[float, float, float] = (1.0, -1.0, -4.0)
    """The same, with at most `small_crate_lemma_count` lemmas."""
    min_vstd_lemma_score: float = 1.2
    """Of a call of one of vstd's lemmas."""
    min_reused_step_overlap: float = 0.3
    """The share of a reused step's symbols, by weight, that must occur near the goal."""
    min_function_similarity: float = 0.2
    """Of any function whose steps are reused, as a fraction of that of the most similar one."""
    lemma_shortlist_length: int = 300
    """Lemmas that a search compares with the structure of its query. Unpickling one takes 0.1 ms."""
    premise_neighbour_count: int = 16
    """The most similar contracts, whose proofs vote for premises."""
    premise_symbol_distance: int = 4
    """Levels of definitions whose symbols count towards a goal's."""

    # Model prover

    model_lemma_count: int = 12
    """Lemma signatures in a prompt or a tool result."""
    model_annotation_count: int = 60
    """Annotations of a state in a prompt. The rules can prove hundreds, and the model would repeat them all."""
    model_feedback_count: int = 12
    """Dropped parts of a sample that are reported to the model. The rest mostly depend on these."""
    model_code_block_count: int = 6
    """Code blocks of a reply that are tried, from the last."""
    model_merge_candidate_count: int = 200
    """Candidates of the rules that are merged with a model's state. A pool of this size takes about two seconds."""
    model_tool_turn_count: int = 10
    """Consecutive turns in which a model may look things up without attempting a proof."""
    min_reply_tokens: int = 256
    """A shorter reply cannot hold a proof, so it does not justify a request."""
    max_reply_tokens: int = 32_768
    """Enough for a reasoning model."""
    concurrent_request_count: int = 16
    """Enough to fill a local server's batch, and under hosted APIs' burst limits."""
    consecutive_failure_count: int = 6
    """Failed requests, more than those of one round, after which a server is not used again."""
    similar_name_count: int = 3
    """Functions that are suggested for a name that does not exist."""
    model_error_count: int = 5
    """Verus errors in a prompt. Later ones mostly follow from the first."""
    model_error_characters: int = 2_500
    """Of one such error: one expanded predicate."""
    expand_errors_seconds: float = 30
    """For the Verus run that expands them, which is optional."""
    model_health_seconds: float = 10
    """For listing a server's models, which is cheap."""
    verdict_sample_count: int = 3
    """Verdicts sampled without logprobs: the fewest that give a majority and a measure of uncertainty."""
    verdict_tokens: int = 16
    """One word, plus markup."""
    initial_judging_seconds: float = 1.0
    """The assumed judging time until it is measured: one short request to a hosted model."""
    max_context_characters: int = 48_000
    """Of crate text, about 14,000 tokens: the whole prompt fits a context of 32,000."""
    min_context_characters: int = 3_000
    """Below this, a prompt is little more than the target itself."""
    model_head_start_fraction: float = 1 / 4
    """Of the timeout, for which a model waits for the rules' first result. That usually takes two seconds."""
    model_head_start_seconds: float = 15
    """The longest such wait."""
    samples_per_request: int = 2
    """They cost one prompt where the server allows it."""
    max_reply_characters: int = 1_000_000
    """More than any model writes. Parsing it takes about a second."""
    hosted_token_count: int = 1_000_000
    """The default `max_tokens` for a server that may charge for requests."""
    max_round_samples: int = 1024
    """The largest setting of `samples`."""
    tool_result_characters: int = 8_000
    """A dozen turns must fit in one context."""
    request_retry_count: int = 4
    """After a rate limit or a server error. With the library's backoff they span about 7 s."""
    model_connect_seconds: float = 10
    """For connecting to a server."""
    vllm_start_seconds: float = 3600
    """The first start downloads the weights."""
    vllm_stop_seconds: float = 10
    """For the server to free the GPU, before it is killed."""
    model_timeout_seconds: float = 600
    """The default timeout with a model: several replies of a reasoning model."""
    extracted_block_depth: int = 24
    """A deeper block of a reply stays one annotation. Real proofs nest less than half as far."""
    bracket_repair_count: int = 12
    """For one reply. Each costs another parse, and a reply with more errors is not code."""

    # Input, storage and workers

    max_source_bytes: int = 16 << 20
    """Of one crate's module files: about 500,000 lines."""
    max_nesting: int = 1000
    """Levels of brackets and operators in one expression. vstd's deepest function has under 100."""
    max_transition_paths: int = 16
    """Each `if` doubles the paths of a transition, and each path states every field that it updates."""
    listed_function_count: int = 25
    """Functions that the error for an unknown or ambiguous target lists."""
    verusfmt_seconds: float = 10
    """For one run of verusfmt."""
    max_difflib_cost: int = 40_000
    """The product of two line counts from which a diff is greedy, since difflib is quadratic."""
    diff_lookahead_line_count: int = 200
    """Lines in which the greedy diff looks for a match."""
    database_lock_seconds: float = 5
    """Runs hold the lock for milliseconds, so a longer wait means that another program holds it."""
    worker_retry_count: int = 2
    """A task that has killed three workers on live nodes would kill the next one too."""
    cluster_connect_seconds: float = 5
    """Ray itself retries an unreachable address for minutes."""
    worker_start_seconds: float = 300
    """Covers waiting for a free CPU, and the node's first download of Verus."""
    training_worker_timeout_factor: int = 10
    """A training worker is unresponsive after this many timeouts. Each step of a task is limited to one."""
    training_ablation_count: int = 3
    """Variants of one proof, each without one annotation, that are tried to find one that Verus rejects."""


LIMITS = Limits()
