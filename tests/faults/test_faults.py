import pytest

from tests.faults.injection import FAULTS
from tests.faults.trial import run_trials


def test_nothing_is_lost_to_one_fault_of_every_kind():
    """Both deployments run at once, since most of the time goes on waiting for a dead worker's leases."""
    results = run_trials(FAULTS, seed=1)
    for result in results:
        assert {name: found for name, found in result.breaches.items() if found} == {}, result.kind
        assert not +result.unfelt, result.kind
    if any(result.skipped for result in results):
        pytest.skip("fill disk: no tmpfs can be mounted. Every other fault passed")
