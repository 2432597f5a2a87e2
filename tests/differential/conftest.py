import pytest

from .properties import violations
from .run import FRONTENDS, run_direct, run_through


@pytest.fixture
def compare(tmp_path, dsh_home):
    """`compare(frontend, plan)` plays both runs. It gives the violations and our run's outcome."""

    def compare(name, plan, plugins=None):
        frontend = FRONTENDS[name]
        direct = run_direct(frontend, plan, tmp_path / "direct")
        assert direct.failure is None, f"the task does not finish even direct: {plan!r}"
        ours = run_through(frontend, plan, tmp_path / "ours", plugins)
        return violations(direct, ours), ours

    return compare
