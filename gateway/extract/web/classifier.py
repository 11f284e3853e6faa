"""Loads the trained network, and scores a page's blocks with it.

`tests/bench/train_blocks.py` makes the weights, and credits the pages that they were learned from.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from gateway.extract.web.features import Context, Floats, features_of
from gateway.extract.web.network import Vocabulary, forward, inputs_of
from gateway.extract.web.outline import Outline

WEIGHTS_FILE = "weights.npz"


class Classifier(NamedTuple):
    vocabulary: Vocabulary
    weights: dict[str, Floats]


@cache
def load_classifier() -> Classifier:
    with (files(__package__) / WEIGHTS_FILE).open("rb") as file, np.load(file) as saved:
        tables = (saved[f"vocabulary.{name}"].tolist() for name in Vocabulary._fields)
        vocabulary = Vocabulary(*({token: n for n, token in enumerate(each, 1)} for each in tables))
        names = [name for name in saved.files if not name.startswith("vocabulary.")]
        return Classifier(vocabulary, {name: saved[name].astype(np.float32) for name in names})


def chances_of(outline: Outline, context: Context) -> Floats:
    """For each block, how likely it is to be main content."""
    vocabulary, weights = load_classifier()
    odds = forward(np, weights, inputs_of(features_of(outline, context), vocabulary))
    return 1 / (1 + np.exp(-odds.clip(-30, 30)))  # type: ignore[no-any-return]
