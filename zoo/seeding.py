"""Every random stream is a function of the run's seed, a name and a counter, so none has state to save."""

import hashlib

_HALF = 2**30  # the emulator takes signed 32-bit seeds


def derive(seed: int, *path: str | int) -> int:
    return int.from_bytes(hashlib.blake2b("/".join(map(str, (seed, *path))).encode(), digest_size=7).digest())


def episode_seed(seed: int, purpose: str, *index: int) -> int:
    """Training takes the lower half of the seeds and all else the upper, so the two never meet."""
    return derive(seed, purpose, *index) % _HALF + (0 if purpose == "train" else _HALF)
