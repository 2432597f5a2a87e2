"""Whatever came before, the results are those of doing all the work afresh."""

import random

from dsh_core.model.incremental import Incremental


def sums(incremental, items, factor, seen):
    """Each part begins at a multiple of 3, and gives its sum and the item after it."""

    def work(span):
        seen.append(span)
        return [factor * sum(item[0] for item in items[span]), *items[span.stop :][:1]]

    return incremental.by_parts([items], lambda at: items[at][0] % 3 == 0, work, factor)


def test_any_series_of_edits_gives_the_results_of_a_fresh_start():
    chance = random.Random(1)
    by_parts, each = Incremental(), Incremental()
    items = []
    for _ in range(500):
        at = chance.choice([len(items), chance.randrange(len(items) + 1)])
        new = [[chance.randrange(9)] for _ in range(chance.randrange(4))]
        items = [*items[:at], *new, *items[at + chance.randrange(4) :]]
        factor = 1 + (chance.random() < 0.1)
        assert sums(by_parts, items, factor, []) == sums(Incremental(), items, factor, [])
        assert each.each(str, items) == list(map(str, items))


def test_only_the_end_is_worked_on():
    by_parts, each = Incremental(), Incremental()
    items = [[number] for number in range(33)]
    sums(by_parts, items[:30], 1, [])
    each.each(str, items[:30])
    seen = []
    sums(by_parts, items, 1, seen)
    each.each(seen.append, items)
    assert seen == [slice(27, 30), slice(30, 33), [30], [31], [32]]
