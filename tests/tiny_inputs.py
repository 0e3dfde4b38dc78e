"""Small inputs, and a representation's output for them without the cache."""

import numpy as np

from readoutbench import Batch


def pictures(count, *shape, seed=0):
    """Smooth random images, or clips if `shape` starts with a number of frames."""
    *frames, high, wide = shape
    blocks = np.random.default_rng(seed).integers(0, 256, (count, *frames, high // 4, wide // 4, 3), np.uint8)
    return blocks.repeat(4, -2).repeat(4, -3)


def encode(rep, inputs, *layers, **how):
    """The tokens of one layer (by default the last main one), or a dictionary for several."""
    layers = layers or rep.layers[-1:]
    found = rep.encode(Batch([rep.prepare(one) for one in inputs], layers, **how))
    return found if len(layers) > 1 else found[layers[0]]


def distance(ours, theirs):
    """The worst row's error as a share of its length. A cosine of 0.9999 allows 0.014."""
    ours, theirs = (np.asarray(one, float).reshape(len(one), -1) for one in (ours, theirs))
    return (np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max()


def fused(rep):
    """Whether the last batch took the fast path."""
    programs = rep._runner.programs.values()
    return bool(programs) and all(program is not None for program in programs)
