"""Where to cut an input. The input decides, so that a failure can be replayed from it alone."""

import itertools
import random


def splits(data):
    """In two, in many pieces, and inside each line ending."""
    chance, places = random.Random(data), range(1, len(data))
    line_ends = [at for at in places if data[at - 1] in b"\r\n"][:64]
    for cuts in (*(chance.sample(places, min(n, len(places))) for n in (1, 12)), line_ends):
        yield [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(data)])]
