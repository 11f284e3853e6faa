"""Trains the block classifier, and writes gateway/extract/web/weights.npz. Needs PyTorch.

    python -m tests.bench.train_blocks [--validate]

It learns from WCXB 1.0 by Murrough Foley (CC BY 4.0; its labels are model-made, and reviewed by
people) and Zyte's article extraction benchmark (MIT). The held-out pages are never read here.
"""

import argparse
import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from gateway.extract.web import network
from gateway.extract.web.classifier import WEIGHTS_FILE
from gateway.extract.web.features import Context, features_of
from gateway.extract.web.head import Head
from gateway.extract.web.network import Inputs, Vocabulary, forward, inputs_of
from gateway.extract.web.outline import Outline
from gateway.extract.web.parse import keep_only_visible, parse
from tests.bench.corpus import scorer, tuning_rows

WORD = re.compile(r"\w+")
RUN = 4
# A word or class name must be this widespread, so that none can stand for one site.
MIN_SITES = {"words": 40, "names": 15}
WIDTH, EMBEDDING = 32, 24
BATCH, EPOCHS = 4, 20
ARTICLE_COPIES = 4  # there are few of them, and their labels are the cleaner


class Example(NamedTuple):
    row: dict
    texts: list
    features: object
    labels: np.ndarray


def words_of(text):
    return WORD.findall(text.lower())


def label(texts, truth):
    """For each block, the share of its words that lie in a run which the truth also has."""
    blocks, wanted = [words_of(text) for text in texts], words_of(truth)
    stream = [word for block in blocks for word in block]
    runs = [tuple(stream[at : at + RUN]) for at in range(len(stream) - RUN + 1)]
    ours, theirs = Counter(runs), Counter(zip(*(wanted[at:] for at in range(RUN)), strict=False))
    covered = np.zeros(len(stream) + 1)
    for at, run in enumerate(runs):
        if run in theirs:
            share = min(1, theirs[run] / ours[run])
            covered[at : at + RUN] = np.maximum(covered[at : at + RUN], share)
    lines = Counter(tuple(words_of(line)) for line in truth.splitlines())
    copies, labels, at = Counter(map(tuple, blocks)), [], 0
    for block in blocks:
        whole_line = min(1, lines[tuple(block)] / copies[tuple(block)]) if block else 0
        labels.append(max(covered[at : at + max(len(block), 1)].mean(), whole_line))
        at += len(block)
    return np.array(labels, np.float32)


def examples_of(row):
    """The page, and the same page cut down to the box that holds its content."""
    tree = parse(row["html"])
    context = Head(tree, row["url"]).context()
    keep_only_visible(tree, drop_menus=True)
    outline = Outline(tree.body)
    if not outline.blocks:
        return []
    whole = example(row, outline, context)
    mass = np.concatenate([[0], np.cumsum(whole.labels * whole.features.shape.sizes)])
    holders = [box for box in outline.boxes if mass[box.end] - mass[box.start] > 0.97 * mass[-1]]
    if len(holders) < 2:
        return [whole]
    node = next(node for node in tree.body.traverse() if node.mem_id == holders[-1].key)
    bare = Outline(parse(node.html).body)
    plain = Context(context.title, "", ["og:", "folders:1"])
    return [whole, example(row, bare, plain)] if bare.blocks else [whole]


def example(row, outline, context):
    texts = [block.text for block in outline.blocks]
    return Example(row, texts, features_of(outline, context), label(texts, row["truth"]))


def vocabulary_of(examples):
    sites = {"words": defaultdict(set), "names": defaultdict(set)}
    for row, _, features, _ in examples:
        site = row["url"].partition("://")[2].partition("/")[0]
        for kind in sites:
            for token in set(getattr(features, kind).tokens) - {"\n"}:
                sites[kind][token].add(site)
    common = (
        sorted(token for token, seen in sites[kind].items() if token and len(seen) >= least)
        for kind, least in MIN_SITES.items()
    )
    return Vocabulary(*({token: n for n, token in enumerate(tokens, 1)} for tokens in common))


def new_weights(vocabulary, x):
    shapes = {
        "page": (x.page_numbers.shape[1] + EMBEDDING, WIDTH),
        "box": (x.box_numbers.shape[1] + EMBEDDING, WIDTH),
        "block": (x.block_numbers.shape[1] + 2 * EMBEDDING + WIDTH, WIDTH),
        "out": (WIDTH, 1),
    }
    weights = {}
    for step in range(network.ROUNDS):
        shapes |= {f"up{step}": (3 * WIDTH, WIDTH), f"down{step}": (8 * WIDTH, WIDTH)}
        weights[f"whole{step}"] = torch.randn(2 * WIDTH, WIDTH) * 0.03
    for name, (rows, columns) in shapes.items():
        weights[name] = torch.randn(rows, columns) * 0.7 / rows**0.5
        weights[f"{name}.bias"] = torch.zeros(columns)
    for name, table in vocabulary._asdict().items():
        weights[name] = torch.randn(len(table) + 1, EMBEDDING) * 0.03
        weights[name][0] = 0
    return {name: value.requires_grad_() for name, value in weights.items()}


def blurred(x):
    """Drop words, names and measures at random, so that the network leans on none of them."""
    rate, changed = random.choice([0.3, 0.5, 0.8]), {}
    for field in Vocabulary._fields:
        tokens = getattr(x, field)
        changed[field] = tokens * (torch.rand(int(tokens.max()) + 1) > rate)[tokens]
    for field in ("block_numbers", "box_numbers", "page_numbers"):
        numbers = getattr(x, field)
        spread = numbers.std(0) + 0.1 if len(numbers) > 1 else 1
        numbers = numbers + 0.3 * spread * torch.randn(numbers.shape[1])
        changed[field] = torch.where(torch.rand(numbers.shape[1]) > 0.2, numbers, numbers.mean(0))
    return x._replace(**changed)


def loss_of(odds, labels, sizes):
    """The page's F1 made smooth, plus cross-entropy so that short blocks are learned too."""
    kept = odds.sigmoid() * sizes
    f1 = (2 * (kept * labels).sum() + 1) / (kept.sum() + (labels * sizes).sum() + 1)
    weights = sizes**0.6 / (sizes**0.6).sum()
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(odds, labels, reduction="none")
    return 1 - f1 + (entropy * weights).sum()


def as_tensors(each, vocabulary):
    x = Inputs(*map(torch.from_numpy, inputs_of(each.features, vocabulary)))
    return x, torch.from_numpy(each.labels), torch.from_numpy(each.features.shape.sizes)


def train(pages):
    random.seed(0)
    torch.manual_seed(0)
    vocabulary = vocabulary_of([forms[0] for forms in pages])
    tensors = []
    for forms in pages:
        copies = ARTICLE_COPIES if forms[0].row["set"] == "articles" else 1
        tensors += [[as_tensors(each, vocabulary) for each in forms]] * copies
    weights = new_weights(vocabulary, tensors[0][0][0])
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1, fused=True)
    steps = EPOCHS * (len(tensors) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for _ in range(EPOCHS):
        random.shuffle(tensors)
        for start in range(0, len(tensors) - BATCH + 1, BATCH):
            for forms in tensors[start : start + BATCH]:
                x, labels, sizes = forms[-1 if random.random() < 0.15 else 0]
                loss_of(forward(torch, weights, blurred(x)), labels, sizes).backward()
            for table in Vocabulary._fields:
                weights[table].grad[0] = 0
            torch.nn.utils.clip_grad_norm_(weights.values(), 2.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    return vocabulary, {name: value.detach().numpy() for name, value in weights.items()}


def cross_validate(pages):
    texts = {}
    for fold in range(3):
        vocabulary, weights = train([forms for n, forms in enumerate(pages) if n % 3 != fold])
        for each, *_ in pages[fold::3]:
            odds = forward(np, weights, inputs_of(each.features, vocabulary))
            texts[each.row["id"]] = "\n".join(np.array(each.texts, object)[odds > 0])
    for name, figures in (
        scorer().score([forms[0].row for forms in pages], texts, markdown=False).items()
    ):
        print(f"{name:20} F1 {figures['f1']:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true", help="cross-validate, and save nothing")
    arguments = parser.parse_args()
    sys.setrecursionlimit(25_000)
    torch.set_num_threads(1)
    pages = [forms for row in tuning_rows() if row["truth"] and (forms := examples_of(row))]
    if arguments.validate:
        return cross_validate(pages)
    vocabulary, weights = train(pages)
    tables = {f"vocabulary.{name}": list(table) for name, table in vocabulary._asdict().items()}
    halved = {name: value.astype(np.float16) for name, value in weights.items()}
    np.savez_compressed(Path(network.__file__).with_name(WEIGHTS_FILE), **tables, **halved)


if __name__ == "__main__":
    main()
