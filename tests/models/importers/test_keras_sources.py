"""Keras 3 files against Keras itself, scalers against scikit-learn, and what is refused."""

import io
import json
import zipfile

import h5py
import joblib
import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers
from sklearn import preprocessing

from statecast import InputError
from statecast_models.importers.scalers import read_scaler
from tests.models.importers import networks
from tests.models.importers.networks import FIELDS, saved, sequential
from tests.models.importers.references import shaken, waves
from tests.models.importers.serving import TOLERANCE, model_of, outputs_of, planned

pytestmark = pytest.mark.filterwarnings("ignore:.*with a mask attached")
WIRING = {"fields": FIELDS, "targets": ("load", "temp")}


@pytest.fixture(scope="module")
def window_file(tmp_path_factory):
    return saved(networks.windowed(), tmp_path_factory.mktemp("keras") / "window.keras")


def test_a_multivariate_window_network_with_a_min_max_scaler_gives_what_keras_does(window_file):
    values = waves(3) * [5, 300, 0.1] + [40, 900, 0.5]
    scaler = preprocessing.MinMaxScaler((-1, 1)).fit(values)
    outputs = outputs_of(model_of(planned(window_file, scaler, **WIRING)), values)
    scaled = networks.on_windows(networks.windowed(), scaler.transform(values)).reshape(-1, 2).astype(float)
    expected = scaler.inverse_transform(scaled[:, [1, 0, 0]])[:, [2, 0]]
    np.testing.assert_allclose(outputs.reshape(-1, 2), expected, **TOLERANCE)


def test_a_stateful_network_gives_what_keras_does_from_any_container(tmp_path):
    network = networks.stateful()
    plan = planned(saved(network, tmp_path / "m.keras"))
    np.testing.assert_allclose(outputs_of(model_of(plan), waves(1)), networks.carried(network, waves(1)), **TOLERANCE)

    optimizer = keras.optimizers.Adam()  # whose list of variables gives the checkpoint's keys their names
    optimizer.build(network.trainable_variables)
    tf.train.Checkpoint(model=network, optimizer=optimizer).save(tmp_path / "objects" / "ckpt")
    others = planned(saved(network, tmp_path / "m.h5")), planned(tmp_path / "objects", activation="relu,tanh")
    for other in others:
        assert other.spec == plan.spec
        np.testing.assert_equal(other.stack.weights(), plan.stack.weights())
    state = np.hstack([part for layer in network.layers for part in getattr(layer, "states", ())])
    np.testing.assert_equal(others[1].stack.state, state)


def test_every_other_supported_layer_gives_what_keras_does(tmp_path):
    normalization = layers.Normalization()
    normalization.adapt(waves(1).reshape(-1, 4, 1) * 3 + 1)
    cells = [layers.LSTMCell(3, activation=layers.LeakyReLU(0.1), use_bias=False), layers.GRUCell(3, reset_after=False)]
    given = value = keras.Input((4,))
    for layer in (
        layers.Reshape((4, 1)),
        normalization,
        layers.GaussianNoise(0.5),
        layers.Dense(2, activation=tf.nn.leaky_relu),
        layers.RNN(cells, return_sequences=True),
        layers.BatchNormalization(),
        layers.TimeDistributed(layers.Dense(2, activation="swish", use_bias=False)),
        layers.Flatten(),
        keras.Sequential(
            [layers.Dense(3), layers.ReLU(negative_slope=0.3), layers.Dense(2), layers.Activation("tanh")]
        ),
        layers.Rescaling(2.0, 0.5),
        layers.Normalization(mean=3.0, variance=4.0, invert=True),
    ):
        value = layer(value)
    network = shaken(keras.Model(given, value), 0.6)
    normalization.finalize_state()
    expected = network.predict_on_batch(networks.windows(waves(1), 4)[..., 0])
    assert np.std(expected, axis=0).min() > 1e-3
    plan = planned(saved(network, tmp_path / "m.keras"))
    np.testing.assert_allclose(outputs_of(model_of(plan), waves(1)), expected, **TOLERANCE)


def test_a_window_that_is_given_as_the_values_of_one_step(tmp_path):
    network = sequential((None, 1, 5), layers.LSTM(3), layers.Dense(1))
    with pytest.raises(InputError, match="or pass --window 5"):
        planned(saved(network, tmp_path / "m.keras"))
    expected = network(networks.windows(waves(1), 5).transpose(0, 2, 1))
    np.testing.assert_allclose(
        outputs_of(model_of(planned(tmp_path / "m.keras", window=5)), waves(1)), expected, **TOLERANCE
    )


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.end, self.hidden = layers.Dense(2), layers.Dense(4, "relu")
        self.lower, self.higher = layers.GRU(3, return_sequences=True), layers.LSTM(3)

    def call(self, inputs):
        return self.end(self.hidden(self.higher(self.lower(inputs))))


def test_a_subclassed_model_is_imported_from_its_checkpoint(tmp_path):
    network = Subclassed()
    network(np.zeros((1, 2, 1)))
    with pytest.raises(InputError, match=r"'Subclassed'.* import its tf\.train\.Checkpoint"):
        planned(saved(shaken(network), tmp_path / "m.keras"))
    tf.train.Checkpoint(net=network).save(tmp_path / "objects" / "ckpt")
    plain = keras.Sequential([keras.Input((2, 1)), network.lower, network.higher, network.hidden, network.end])
    plans = (
        planned(tmp_path / "objects", window=2, dense_activation="relu,linear"),
        planned(saved(plain, tmp_path / "m.keras")),
    )
    assert plans[0].spec == plans[1].spec
    np.testing.assert_equal(plans[0].stack.weights(), plans[1].stack.weights())


def test_outputs_can_be_quantiles_and_never_cross(tmp_path):
    network = networks.stateful()
    model = model_of(planned(saved(network, tmp_path / "m.keras"), output_quantiles="0.2,0.5,0.8"))
    assert (model.spec.horizon, model.spec.quantiles) == (1, (0.2, 0.8))
    low, median, high = networks.carried(network, waves(1)).T
    assert (low > median).any() or (high < median).any()
    expected = np.stack([np.minimum(low, median), median, np.maximum(high, median)], axis=1)
    np.testing.assert_allclose(outputs_of(model, waves(1)), expected, **TOLERANCE)


def wired(join):
    given = keras.Input((4, 2))
    return keras.Model(given, join(given, layers.LSTM(2, return_sequences=True, return_state=True)(given)))


class Doubled(layers.Dense):
    def call(self, inputs):
        return 2 * super().call(inputs)


def topped(*stack):
    return lambda: sequential((None, 4, 1), *(make() for make in stack), layers.Dense(1))


REFUSED = {
    r"'both' \(Bidirectional\)": topped(lambda: layers.Bidirectional(layers.LSTM(2), name="both")),
    r"'mask' \(Masking\)": topped(lambda: layers.Masking(name="mask"), lambda: layers.LSTM(2)),
    r"'back', go_backwards": topped(lambda: layers.LSTM(2, go_backwards=True, name="back")),
    r"'plain', the cell SimpleRNNCell": topped(lambda: layers.RNN(layers.SimpleRNNCell(2), name="plain")),
    r"'soft', the activation 'softmax'": topped(lambda: layers.GRU(2), lambda: layers.Dense(2, "softmax", name="soft")),
    r"'own' \(.*Doubled\)": topped(lambda: layers.GRU(2), lambda: Doubled(2, name="own")),
    r"'time', the axis is 1": topped(lambda: layers.BatchNormalization(axis=1, name="time"), lambda: layers.GRU(2)),
    "no LSTM or GRU": topped(),
    r"'skip' \(Add\)": lambda: wired(lambda given, made: layers.Add(name="skip")([given, made[0]])),
    "'on_c' does not take just": lambda: wired(lambda _, made: layers.Dense(1, name="on_c")(made[2])),
    "several outputs": lambda: wired(lambda _, made: made),
}


@pytest.mark.parametrize("message", REFUSED, ids=range(len(REFUSED)))
def test_an_unsupported_layer_is_refused_by_name(tmp_path, message):
    with pytest.raises(InputError, match=message):
        planned(saved(REFUSED[message](), tmp_path / "m.keras"))


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_the_code_of_a_lambda_layer_is_never_run(tmp_path, suffix):
    mark = tmp_path / "ran"
    code = layers.Lambda(lambda x, path=str(mark): (open(path, "w").close(), x)[1], name="code")  # noqa: PTH123
    file = saved(sequential((None, 4, 1), layers.LSTM(2), code, layers.Dense(1)), tmp_path / f"m{suffix}")
    mark.unlink()  # building the network has run it
    with pytest.raises(InputError, match=r"'code' \(Lambda\) is not supported; its code is never run"):
        planned(file, allow_pickle=True)
    assert not mark.exists()


def edited(source, path, change):
    """A copy of an archive, after `change(config, weights)`."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        config, content = json.loads(old.read("config.json")), io.BytesIO(old.read("model.weights.h5"))
        with h5py.File(content, "r+") as weights:
            change(config["config"]["layers"], weights["layers"])
        new.writestr("config.json", json.dumps(config))
        new.writestr("metadata.json", old.read("metadata.json"))
        new.writestr("model.weights.h5", content.getvalue())
    return path


def replaced(name, **dataset):
    return lambda _, weights: (weights.pop(name, None), weights.create_dataset(name, **dataset))


EDITS = {
    "a weight of 'lstm.*' is missing": lambda _, weights: weights.pop("lstm_1/cell/vars/2"),
    "no layer uses its weight 'layers/dense/vars/2'": replaced("dense/vars/2", data=np.ones(6)),
    "no layer uses its weight 'layers/dense_1/vars/0'": lambda config, _: config.pop(-2),
    r"the bias of 'dense.*' has the shape \(5,\)": replaced("dense/vars/1", data=np.ones(5)),
    "the bias of 'dense.*' holds NaN": replaced("dense/vars/1", data=np.full(6, np.nan)),
    "holds int8": replaced("dense/vars/1", data=np.ones(6, np.int8)),
    "over the limit of 1,024 MiB": replaced("dense/vars/1", shape=(1 << 33,), dtype="f4", chunks=True),
    "stored in another file": replaced("dense/vars/1", shape=(6,), dtype="f4", external=[("elsewhere", 0, 24)]),
    "values wide, which is too large": lambda config, _: config[3]["config"].update(units=10**12),
    "it is damaged": lambda config, _: config[1].pop("config"),
}


@pytest.mark.parametrize("message", EDITS, ids=range(len(EDITS)))
def test_a_weight_that_is_missing_left_over_or_unfit_is_refused_by_name(window_file, tmp_path, message):
    with pytest.raises(InputError, match=message):
        planned(edited(window_file, tmp_path / "m.keras", EDITS[message]), **WIRING)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_damaged_file_is_refused_or_gives_every_weight(tmp_path, suffix):
    file = saved(networks.stateful(), tmp_path / f"m{suffix}")
    content, shapes = file.read_bytes(), planned(file).spec.weight_shapes()
    for size in np.linspace(0, len(content) - 30, 12).astype(int):
        file.write_bytes(content[:size])
        with pytest.raises(InputError, match="cannot import"):
            planned(file)
    file.write_bytes(content)
    assert {name: weight.shape for name, weight in planned(file).stack.weights().items()} == shapes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "takes 3 values a step: name them"),
        ({"fields": "a,b"}, "takes 3 values a step, not 2"),
        ({"fields": "a,b,a"}, "name each field once"),
        ({"fields": FIELDS}, "as in --targets temp"),
        ({"fields": FIELDS, "targets": "temp"}, "gives 2 values for each step ahead, not 1"),
        (WIRING | {"horizon": 4}, "4 outputs, which are not 4 steps of 2"),
        (WIRING | {"window": 4, "stateful": True}, "drop --window or --stateful"),
        (WIRING | {"window": 30_000}, "the limit is 65,536"),
        (WIRING | {"output_quantiles": "0.1,0.9"}, "include 0.5"),
        (WIRING | {"scaler": {"min": [0, 0], "max": [1, 1]}}, "has 2 columns, but needs 3"),
        (WIRING | {"scaler": {"min": 2, "max": 1}}, "each max above its min"),
        (WIRING | {"scaler": {"mean": "high", "std": 1}}, "mean must be a number"),
        (WIRING | {"scaler": {"min_": 0, "scale_": 1}}, r"has the keys \['min_', 'scale_'\]"),
        (WIRING | {"scaler": preprocessing.MinMaxScaler()}, "not been fitted"),
        (WIRING | {"scaler": preprocessing.PowerTransformer()}, "it is a PowerTransformer"),
        (WIRING | {"scaler": preprocessing.MinMaxScaler(clip=True)}, "does not clip"),
        ({"fields": FIELDS, "targets": "a,b", "scaler": {"mean": 0, "std": 2}}, "pass --target-scaler"),
    ],
)
def test_settings_that_do_not_fit_the_network_are_refused(window_file, settings, message):
    with pytest.raises(InputError, match=message):
        planned(window_file, **settings)


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.MinMaxScaler((0.1, 0.9)),
        preprocessing.StandardScaler(),
        preprocessing.StandardScaler(with_mean=False),
        preprocessing.StandardScaler(with_std=False),
        preprocessing.RobustScaler(),
        preprocessing.RobustScaler(with_centering=False),
        preprocessing.MaxAbsScaler(),
    ],
    ids=repr,
)
def test_scalers_equal_scikit_learns_as_objects_and_as_numbers(scaler, tmp_path):
    values = waves(3) * [5, 300, 0] + [40, 900, 7]  # the last column is constant
    forms = [scaler.fit(values)]
    if isinstance(scaler, preprocessing.MinMaxScaler):
        numbers = {"min": scaler.data_min_.tolist(), "max": scaler.data_max_.tolist(), "range": scaler.feature_range}
        (tmp_path / "scaler.json").write_text(json.dumps(numbers, indent="\t"))
        forms.append(tmp_path / "scaler.json")
    elif repr(scaler) == "StandardScaler()":
        forms.append({"mean": values.mean(axis=0), "std": values.std(axis=0)})
    for form in forms:
        ours = read_scaler(form, "--scaler", FIELDS, allow_pickle=False)
        np.testing.assert_allclose((values - ours.offset) / ours.scale, scaler.transform(values), atol=1e-12)


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return self.mark.touch, ()


@pytest.mark.parametrize("name", ["scaler.joblib", "scaler.json", "scaler"])
def test_a_pickle_is_read_only_on_request_whatever_its_name(tmp_path, name):
    joblib.dump(Trap(tmp_path / "ran"), tmp_path / name)
    with pytest.raises(InputError, match="--allow-pickle"):
        read_scaler(tmp_path / name, "--scaler", FIELDS, allow_pickle=False)
    assert not (tmp_path / "ran").exists()
    joblib.dump(
        preprocessing.StandardScaler().fit(pd.DataFrame([[0, 1, 2], [2, 5, 8]], columns=FIELDS)), tmp_path / name
    )
    assert read_scaler(tmp_path / name, "--scaler", FIELDS, allow_pickle=True).scale == (1, 2, 3)
    with pytest.raises(InputError, match="fitted on temp,rpm,load, in that order"):
        read_scaler(tmp_path / name, "--scaler", FIELDS[::-1], allow_pickle=True)
