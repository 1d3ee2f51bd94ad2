"""Runs in Chronos' own environment: `python with_chronos.py PASTS.npz OUT.npz`."""

import sys
import time

import numpy as np
import torch
from chronos import Chronos2Pipeline

CONTEXT = 2048

if __name__ == "__main__":
    torch.set_num_threads(1)  # so that no idle thread's spinning counts as work
    given = dict(np.load(sys.argv[1]))
    horizon, levels = int(given.pop("horizon")), given.pop("levels").tolist()
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    pasts = [torch.tensor(past[-CONTEXT:], dtype=torch.float32) for past in given.values()]
    began = time.process_time()
    quantiles, _ = pipeline.predict_quantiles(pasts, horizon, levels, batch_size=8)
    seconds = (time.process_time() - began) / len(pasts)
    np.savez(sys.argv[2], quantiles=np.array([one[0].T.numpy() for one in quantiles]), seconds=seconds)
