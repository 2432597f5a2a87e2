"""Seeded plans. `TEST_SEEDS=0:200` runs that range in place of the usual few."""

import os

import pytest

from .plans import draw
from .run import FRONTENDS

USUAL_SEEDS = {
    "gateway-openai": [2, 3, 4],
    "gateway-anthropic": [1, 2, 3],
    "gateway-responses": [1, 2, 22],
    "chat": [2, 3],
    "pydantic-ai": [3],
    "langchain": [1],
}
DSH_SEED_STEP = 10
"""A run in DSH costs about ten in another frontend."""


def cases():
    if "TEST_SEEDS" not in os.environ:
        return [(name, seed) for name, seeds in USUAL_SEEDS.items() for seed in seeds]
    first, end = map(int, os.environ["TEST_SEEDS"].split(":"))
    return [
        (name, seed)
        for name in FRONTENDS
        for seed in range(first, end, DSH_SEED_STEP if name == "dsh" else 1)
    ]


@pytest.mark.parametrize(("name", "seed"), cases())
def test_a_task_goes_no_worse_than_direct(compare, name, seed):
    frontend = FRONTENDS[name]
    plan = draw(seed, frontend.client, frontend.routes)
    found, _ = compare(name, plan)
    assert found == {}, repr(plan)
