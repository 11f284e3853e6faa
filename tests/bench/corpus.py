"""The labelled pages, which are other people's work and live beside the checkout."""

import importlib.util
import sys
from pathlib import Path

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"


def scorer():
    spec = importlib.util.spec_from_file_location("score", CORPUS / "score.py")
    module = importlib.util.module_from_spec(spec)
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    return module


def _rows(*names):
    return list(scorer().read_rows(CORPUS / "pages" / f"{name}.jsonl.xz" for name in names))


def tuning_rows():
    """Two of the three wcxb files, and every other article."""
    return _rows("wcxb/dev-1", "wcxb/dev-2") + _rows("articles/dev")[::2]


def held_out_rows():
    return _rows("wcxb/dev-3") + _rows("articles/dev")[1::2]
