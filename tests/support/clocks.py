"""Series whose clock goes wild for a while."""

import numpy as np

TEN_YEARS = 87_660  # in hourly steps
MANNERS = ("alike", "advancing", "scattered", "racing")


def wild_spell(random, manner, count=None, ahead=None, before=None):
    """The steps of a series' readings, and which are good. The wild ones stand in for good ones, or come between."""

    def distance(size=None):
        return np.rint(np.exp(random.uniform(np.log(2), np.log(TEN_YEARS), size))).astype(np.int64)

    count = count or int(random.integers(1, 21))
    before = int(random.choice([1, 3, 19, 20, 21, *random.integers(22, 120, 10)])) if before is None else before
    sign, true = random.choice([1, 1, -1]), before + np.arange(count)
    if manner == "scattered":
        wild = true + distance(count) * random.choice([1, -1], count)
    elif manner == "racing":
        wild = before + sign * (np.arange(count) + 1) * int(random.choice([2, 3, 24, 1000]))
    else:
        wild = (true if manner == "advancing" else true[:1].repeat(count)) + (ahead or sign * distance())
    # A clock that runs on from behind, while the true one stands still, records no jump.
    resumes = before + count * (count > 20 or sign < 0 or random.random() < 0.7)
    steps = np.concatenate([np.arange(before), wild, resumes + np.arange(150)])
    good = np.ones(len(steps), np.bool_)
    good[before : before + count] = False
    return steps, good
