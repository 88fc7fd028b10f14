"""Who may use an environment that a shard is using."""

import pytest

from kernelgrid.model.shards import Shard
from kernelgrid.running.environment_lock import EnvironmentLock


class WouldWait(Exception):
    pass


def give_up():
    raise WouldWait


def test_a_shard_joins_only_once_the_environment_is_prepared(tmp_path):
    first, second = (EnvironmentLock(tmp_path / "env", Shard(n, 2), "same") for n in (1, 2))
    with first.held(give_up):
        assert not first.is_prepared
        with pytest.raises(WouldWait), second.held(give_up):
            pass
        first.let_shards_in()
        with second.held(give_up):
            assert second.is_prepared
    with second.held(give_up):
        assert not second.is_prepared


@pytest.mark.parametrize(
    ("shard", "wanted"),
    [(Shard(), "same"), (Shard(2, 4), "same"), (Shard(3, 3), "other"), (Shard(2, 3), "same")],
    ids=["a whole run", "another split", "other keys or source", "a rerun"],
)
def test_any_other_run_waits(tmp_path, shard, wanted):
    first, second = (EnvironmentLock(tmp_path / "env", Shard(n, 3), "same") for n in (1, 2))
    with first.held(give_up):
        first.let_shards_in()
        with second.held(give_up):
            pass
        with (
            pytest.raises(WouldWait),
            EnvironmentLock(tmp_path / "env", shard, wanted).held(give_up),
        ):
            pass
