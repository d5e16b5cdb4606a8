"""Seeded rounds. FUZZ_SECONDS makes a fuzzer run for that long, and FUZZ_SEED starts it elsewhere."""

import math
import os
import random
import time
from itertools import count


def fuzz(one_round, least, *arguments):
    first, deadline = int(os.environ.get("FUZZ_SEED") or 0), math.inf
    for seed in count(first):
        if seed - first == least:  # so that compiling takes none of the time
            deadline = time.monotonic() + float(os.environ.get("FUZZ_SECONDS") or 0)
        if time.monotonic() >= deadline:
            return
        try:
            one_round(random.Random(seed), *arguments)
        except Exception as error:
            error.add_note(f"To start at this round: FUZZ_SEED={seed}")
            raise


def jumble(rng, pieces, most):
    """Each text has its own mix, so that some are dense with one piece and some lack it."""
    weights = [rng.random() ** 3 for _ in pieces]
    return pieces[0][:0].join(rng.choices(pieces, weights, k=rng.randrange(most + 1)))
