"""How tests are dealt out to shards."""

from kernelgrid.model.shards import Shard, Share


def test_durations_balance_the_shards_and_the_rest_are_spread():
    seconds = {"long": 60.0} | {f"short{number}": 1.0 for number in range(120)}
    record = {f"s::{test}": time for test, time in seconds.items()}
    shards = [Share.balanced(Shard(number, 3), record) for number in (1, 2, 3)]
    assert [sum(seconds[t] for t in seconds if shard.has(f"s::{t}")) for shard in shards] == [
        60
    ] * 3
    new = [f"t[{size}-{dtype}]" for size in range(500) for dtype in ("f32", "f16", "bf16")]
    counts = [sum(shard.has(f"s::{test}") for test in new) for shard in shards]
    assert sum(counts) == 1500
    assert min(counts) > 450
