"""Inputs for a target without atheris: its seeds, changed at random but the same in every run."""

import random


def inputs(target, count, seed=1):
    rng = random.Random(seed)
    yield from target.SEEDS
    for _ in range(count):
        data = rng.choice(target.SEEDS)
        for _ in range(rng.randint(1, 4)):
            start = rng.randint(0, len(data))
            end = start + rng.choice([0, 0, 1, 1, 2, 8])
            other = rng.choice(target.SEEDS)
            piece = other[rng.randint(0, len(other)) :][: rng.randint(1, 30)]
            word = rng.choice(target.WORDS)
            data = data[:start] + rng.choice([b"", rng.randbytes(1), word, word, word * 3, piece]) + data[end:]
        yield data
