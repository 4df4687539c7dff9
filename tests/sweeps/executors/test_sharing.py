from hypothesis import given
from hypothesis import strategies as st

from sweeps.executors.ray_tune.sharing import share_of


@given(st.integers(1, 40), st.integers(1, 9), st.floats(0, 2e9))
def test_the_shares_add_up_are_even_and_leave_no_sweep_out_for_long(workers, sweeps, now):
    shares = [share_of(workers, rank, sweeps, now) for rank in range(sweeps)]
    assert sum(shares) == workers and max(shares) - min(shares) <= 1
    start = now // 60 * 60
    assert sum(share_of(workers, 0, sweeps, start + 60 * turn) for turn in range(sweeps)) == workers
