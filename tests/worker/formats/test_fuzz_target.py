"""The fuzzer's checks, on its seeds and on seeded damage to them."""

import random
from contextlib import closing

from tests.worker.formats.fuzz_target import Target
from tests.worker.formats.registry import LocalRegistry


def test_no_damage_to_a_whole_record_gets_past_the_reader_and_decoder():
    rng = random.Random(0)
    with closing(LocalRegistry()) as registry:
        target = Target(registry)
        for seed in target.seeds():
            target(seed)
            for _ in range(20):
                at = rng.randrange(len(seed))
                target(seed[:at] + rng.randbytes(rng.randrange(4)) + seed[at + rng.randrange(4) :])
