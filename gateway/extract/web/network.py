"""The block classifier: a small network that passes what it learns up and down the page's tree.

`forward` uses only what NumPy and PyTorch have in common, so training runs this same code.
"""

from collections.abc import Mapping
from itertools import repeat
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from gateway.extract.web.features import Bags, Features, Indices

Array = Any
"""A NumPy array, or a tensor in training."""

ROUNDS = 2
_WINDOW = 5
_TOKENS_EACH_BAG = 8


class Vocabulary(NamedTuple):
    """Row 0 of each table stands for nothing."""

    words: Mapping[str, int]
    names: Mapping[str, int]


class Inputs(NamedTuple):
    block_numbers: Array
    box_numbers: Array
    page_numbers: Array
    words: Array
    names: Array
    block_names: Array
    box_names: Array
    weights: Array
    """How much each block counts in an average."""
    span_starts: Array
    span_ends: Array
    span_weights: Array
    """The runs of blocks to average: each box, then the few before and after each block."""
    by_end: Array
    opened: Array
    closed: Array
    depths: Array
    """The boxes in the order that they end, and how many have begun and ended at each block."""
    homes: Array
    parents: Array
    before: Array
    after: Array


def inputs_of(features: Features, vocabulary: Vocabulary) -> Inputs:
    starts, ends, parents, homes, sizes = features.shape
    count = len(sizes)
    places = np.arange(count)
    weights = np.sqrt(sizes / 50)
    span_starts = np.concatenate([starts, np.maximum(places - _WINDOW, 0), places])
    span_ends = np.concatenate([ends, places + 1, np.minimum(places + _WINDOW + 1, count)])
    running = np.concatenate([[0], np.cumsum(weights, dtype=np.float64)])
    by_end = np.argsort(ends, kind="stable")
    opened = np.searchsorted(starts, places, side="right")
    closed = np.searchsorted(ends[by_end], places, side="right")
    return Inputs(
        features.block_numbers,
        features.box_numbers,
        features.page_numbers,
        _rows(features.words, vocabulary.words),
        _rows(features.names, vocabulary.names),
        features.block_names,
        features.box_names,
        weights[:, None],
        span_starts,
        span_ends,
        (running[span_ends] - running[span_starts]).astype(np.float32)[:, None],
        by_end,
        opened,
        closed,
        (opened - closed).astype(np.float32)[:, None],
        homes,
        parents,
        np.maximum(places - 1, 0),
        np.minimum(places + 1, count - 1),
    )


def _rows(bags: Bags, table: Mapping[str, int]) -> Indices:
    """The first few known tokens of each bag, down its column."""
    numbers = np.fromiter(map(table.get, bags.tokens, repeat(0)), np.intp, len(bags.tokens))
    owners, numbers = bags.owners[numbers > 0], numbers[numbers > 0]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    rows = np.zeros((_TOKENS_EACH_BAG + 1, bags.size), np.intp)
    rows[np.minimum(ranks, _TOKENS_EACH_BAG), owners] = numbers
    return rows[:-1]


def forward(xp: ModuleType, weights: Mapping[str, Array], x: Inputs) -> Array:
    """The log-odds that each block is main content."""

    def layer(name: str, *parts: Array) -> Array:
        sums = xp.concatenate(parts, axis=1) @ weights[name] + weights[f"{name}.bias"]
        return sums * (sums > 0)

    def running_sum(rows: Array) -> Array:
        return xp.concatenate([rows[:1] * 0, rows]).cumsum(0)

    words, names = weights["words"][x.words].sum(0), weights["names"][x.names].sum(0)
    page = layer("page", x.page_numbers, names[-1:])
    box_facts = layer("box", x.box_numbers, names[x.box_names.T].sum(0))
    blocks = layer("block", x.block_numbers, words, names[x.block_names], box_facts[x.homes])
    box_count, block_count = len(x.parents), len(x.homes)
    outer = x.parents[x.homes]
    for step in range(ROUNDS):
        sums = running_sum(blocks * x.weights)
        means = (sums[x.span_ends] - sums[x.span_starts]) / x.span_weights
        boxes = layer(f"up{step}", box_facts, means[:box_count], means[x.parents])
        around = running_sum(boxes)[x.opened] - running_sum(boxes[x.by_end])[x.closed]
        blocks = blocks + layer(
            f"down{step}",
            blocks + xp.concatenate([page, means[:1]], axis=1) @ weights[f"whole{step}"],
            *(boxes[x.homes], boxes[outer], around / x.depths**0.5),
            *(blocks[x.before], blocks[x.after]),
            *(means[box_count : box_count + block_count], means[box_count + block_count :]),
        )
    return (blocks @ weights["out"] + weights["out.bias"])[:, 0]
