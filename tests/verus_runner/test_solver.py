import anyio
import pytest

from verus_runner import SolverStopped

pytestmark = [pytest.mark.anyio, pytest.mark.verus]

# Factoring a product of two 64-bit primes.
NONTERMINATING_QUERY = f"""(declare-const a (_ BitVec 128)) (declare-const b (_ BitVec 128))
(assert (= (bvmul a b) (_ bv{(2**64 - 59) * (2**63 - 25)} 128)))
(assert (and (bvult a (_ bv{2**64} 128)) (bvult b (_ bv{2**64} 128)))) (check-sat)"""


async def test_solvers_have_separate_state_and_accept_large_requests(backend_runner):
    async with backend_runner.solver() as first, backend_runner.solver() as second:
        assert await first.ask("(assert false) ; no line end", 30) == ""
        assert await second.ask("(check-sat)", 30) == "sat\n"
        assert await first.ask("(check-sat)", 30) == "unsat\n"
        assert (await first.ask("(assert unknown)", 30)).startswith("(error")
        line = "x" * 200
        assert await second.ask(f'(echo "{line}")\n' * 10_000, 30) == f"{line}\n" * 10_000


async def test_a_solver_stays_stopped_after_a_timeout_a_cancellation_or_an_exit(backend_runner):
    async with (
        backend_runner.solver() as timed_out,
        backend_runner.solver() as cancelled,
        backend_runner.solver() as exited,
    ):
        with pytest.raises(SolverStopped, match="no answer"):
            await timed_out.ask(NONTERMINATING_QUERY, 0.1)
        with anyio.move_on_after(0.1):
            await cancelled.ask(NONTERMINATING_QUERY, 30)
        with pytest.raises(SolverStopped, match="ended"):
            await exited.ask("(exit)" + " " * 1_000_000, 30)
        for solver in (timed_out, cancelled, exited):
            with pytest.raises(SolverStopped, match="has been stopped"):
                await solver.ask("(check-sat)", 30)
