"""Models with different inputs behind one numbering of rows."""

from dataclasses import replace

import numpy as np

from statecast_models.core.known import Known
from statecast_models.core.readings import Series
from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Flow, Forecaster
from statecast_models.serving.pool import Pool
from statecast_models.serving.sharing import seats_for
from statecast_models.serving.shipped import pretrained
from tests.support.informed import HOUR, MONDAY, building

STEPS = 300


def test_each_model_is_told_its_own_inputs_and_holds_while_all_share_an_engine():
    backend, (temp, load) = open_backend("cpu"), building(STEPS + 30)
    models = [pretrained(inputs=("noise", "temp"), horizon="9h"), pretrained(), pretrained(step="1h", inputs=("temp",))]
    seats = seats_for(models, backend, 1)
    pool = Pool([Forecaster(model, backend, 1, seat=seat) for model, seat in zip(models, seats, strict=True)])
    assert pool.inputs == ("noise", "temp")
    assert set(pool.forecasters[1].engines) == set(pool.forecasters[2].engines) <= set(pool.forecasters[0].engines)

    series, times = [Series("site", "load")], MONDAY + HOUR * np.arange(len(temp))
    step, size = np.arange(STEPS), len(temp)
    starts, noise = np.tile([0, size], (STEPS, 1)), np.random.default_rng(0).normal(size=size)
    known, held = Known(starts, starts + size, np.tile(times, 2), np.append(noise, temp)), step % 7 == 6
    rows = np.concatenate([pool.rows_of(i, one.create(series, times[:1])) for i, one in enumerate(pool.forecasters)])
    at, zeros = step.repeat(3), np.zeros(3 * STEPS, np.int64)
    parts = pool.place(np.tile(rows, STEPS), times[at], load[at], zeros, zeros, held[at], known[at])
    pieces, flow = [piece for model, placed, _ in parts for piece in pool.forecasters[model].pieces(placed)], Flow()
    made = dict(pool.named([*flow.push(pieces), *flow.finish()]))

    told = known, None, replace(known, start=starts[:, 1:].copy(), end=starts[:, 1:] + size)
    for place, (model, own) in enumerate(zip(models, told, strict=True)):
        alone = Forecaster(model, backend, 1)
        row = alone.create(series, times[:1]).repeat(STEPS)
        (expected,) = alone.advance(alone.place(row, times[step], load[step], held=held, known=own)[0])
        np.testing.assert_allclose(made[place].values, expected.values, atol=1e-2)
        np.testing.assert_equal(made[place].held, expected.held)
        np.testing.assert_equal(made[place].source, 3 * expected.source + place)
        assert set(made[place].row) == {rows[place]}
    assert made[0].effects.values.shape == (STEPS, 2, 9)
    assert np.abs(made[2].effects.values[-1]).max() > 1
