"""Builds, saves and runs reference networks with Keras 2 and TF 1: `python -m tests.models.importers.legacy FOLDER`.

A process of its own, because `tf.compat.v1` has its cells only under TF_USE_LEGACY_KERAS=1. Beside each network it
leaves NAME.npz, with `inputs [steps, width]` and the library's `outputs` for each step that has any.
"""

import os
import sys
from pathlib import Path

os.environ |= {"TF_USE_LEGACY_KERAS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from tests.models.importers.references import STEPS, shaken, waves, windows

v1 = tf.compat.v1
cells = v1.nn.rnn_cell


def keras_2():
    model = keras.Sequential(
        [
            layers.LSTM(5, input_shape=(8, 3), recurrent_activation="hard_sigmoid", return_sequences=True),
            layers.Dropout(0.5),
            layers.GRU(4, reset_after=False),
            keras.Sequential([layers.BatchNormalization(), layers.Dense(4, activation=layers.LeakyReLU(0.1))]),
            layers.Dense(2),
        ]
    )
    shaken(model).compile("adam", "mse")
    model.optimizer.build(model.trainable_variables)
    model.save("window.h5")
    model.save("window.keras")
    np.savez("window", inputs=waves(3), outputs=model(windows(waves(3), 8)))

    given = keras.Input(batch_shape=(1, 10, 1))
    h = layers.LSTM(5, stateful=True, return_sequences=True, activation=tf.nn.leaky_relu)(given)
    h = layers.GRU(3, stateful=True, return_sequences=True)(h)
    model = shaken(keras.Model(given, layers.TimeDistributed(layers.Dense(3))(h)))
    model.compile("adam", "mse", metrics=["mae"])
    model.optimizer.build(model.trainable_variables)
    model.save("stateful.h5")
    model.save_weights("weights-only.h5")
    tf.train.Checkpoint(model=model).save("stateful/ckpt")
    np.savez(
        "stateful", inputs=waves(1), outputs=np.hstack([model(part) for part in waves(1).reshape(-1, 1, 10, 1)])[0]
    )

    bidirectional = layers.Bidirectional(layers.LSTM(2), input_shape=(4, 1), name="both_ways")
    model = keras.Sequential([bidirectional, layers.Dense(1)])
    model.save("bidirectional.h5")
    model.save_weights("bidirectional/ckpt")


def cells_by_object():
    stack = cells.MultiRNNCell([cells.LSTMCell(4, use_peepholes=True), cells.GRUCell(4)])
    dense, state, outputs = layers.Dense(1), stack.zero_state(1, tf.float32), []
    for value in waves(1)[:, None].astype(np.float32):
        h, state = stack(tf.constant(value), state)
        outputs.append(dense(h)[0])
    tf.train.Checkpoint(dense=dense, rnn=stack).save("objects/ckpt")  # in which the dense layer comes first
    np.savez("objects", inputs=waves(1), outputs=outputs)


def saved(name, **options):
    # The graph runs as written. With oneDNN, the optimizer fuses max(0.1 * x, x) into something that is off by 0.08.
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session = v1.Session(config=config)
    session.run(v1.global_variables_initializer())
    random = np.random.default_rng(0)
    for variable in v1.trainable_variables():
        variable.load(random.normal(0, 0.4, variable.shape), session)
    v1.train.Saver(**options).save(session, f"{name}/model.ckpt")
    return session


def peepholes():
    """Trained with truncated backpropagation at batch 32, with its state kept in a variable."""
    given, keep = v1.placeholder(tf.float32, (32, None, 1)), v1.placeholder_with_default(1.0, ())
    state = v1.get_variable("final_state", (2, 2, 32, 6), initializer=v1.zeros_initializer(), trainable=False)
    stack = [cells.LSTMCell(6, use_peepholes=True, activation=tf.nn.leaky_relu) for _ in range(2)]
    stack = cells.MultiRNNCell([cells.DropoutWrapper(cell, output_keep_prob=keep) for cell in stack])
    start = tuple(cells.LSTMStateTuple(state[layer, 0], state[layer, 1]) for layer in range(2))
    h, end = v1.nn.dynamic_rnn(stack, given, initial_state=start)
    outputs = v1.layers.dense(h, 3, name="lstm/projection")
    with tf.control_dependencies([outputs]):
        carry = v1.assign(state, end)
    loss = tf.reduce_mean(tf.square(outputs - given))
    train = v1.train.AdamOptimizer(0.01).minimize(loss, v1.train.get_or_create_global_step())
    session = saved("peepholes")

    def run(inputs):
        parts = np.tile(inputs.reshape(-1, 1, 10, 1), (1, 32, 1, 1))
        return np.hstack([session.run([outputs, carry], {given: part})[0] for part in parts])

    for part in np.random.default_rng(1).normal(size=(3, 32, 10, 1)):
        session.run(train, {given: part, keep: 0.8})
        session.run(carry, {given: part})
    v1.train.Saver().save(session, "peepholes/model.ckpt", global_step=3)
    continued = run(waves(1))
    session.run(state.initializer)
    np.savez("peepholes", inputs=waves(1), outputs=run(waves(1))[0], continued=continued)


def basic():
    """Unrolled over a window, with a head of plain variables, and leaky_relu as it was before TensorFlow 1.13."""
    given = v1.placeholder(tf.float32, (None, 6, 2))
    cell = cells.BasicLSTMCell(4, name="memory", forget_bias=0.5, activation=lambda x: tf.maximum(0.1 * x, x))
    h = v1.nn.static_rnn(cell, tf.unstack(given, axis=1), dtype=tf.float32)[0][-1]
    last, last_bias = v1.Variable(tf.zeros((4, 4))), v1.Variable(tf.zeros(4))
    first_bias, first = v1.Variable(tf.zeros(4)), v1.Variable(tf.zeros((4, 4)))
    outputs = tf.matmul(tf.nn.relu(tf.matmul(h, first) + first_bias), last) + last_bias
    np.savez("basic", inputs=waves(2), outputs=saved("basic").run(outputs, {given: windows(waves(2), 6)}))


def gru():
    given = v1.placeholder(tf.float32, (1, None, 1))
    stack = cells.MultiRNNCell([cells.GRUCell(4, activation=tf.nn.softsign), cells.BasicLSTMCell(3)])
    outputs = v1.layers.dense(v1.nn.dynamic_rnn(stack, given, [STEPS], dtype=tf.float32)[0], 1, tf.sigmoid)
    np.savez("gru", inputs=waves(1), outputs=saved("gru").run(outputs, {given: waves(1)[None]})[0])


def flawed(name, cell=None, before=lambda x: x, left_out="nothing"):
    cell = cell or cells.MultiRNNCell([cells.BasicLSTMCell(2) for _ in range(3)])
    given = before(v1.placeholder(tf.float32, (1, 2)))
    h = v1.nn.static_rnn(cell, [given], dtype=tf.float32)[0][0]
    v1.layers.dense(h, 1)
    if name == "two-heads":
        v1.layers.dense(h, 5, name="side")
    saved(name, var_list=[one for one in v1.global_variables() if left_out not in one.name])


def graphs():
    with tf.Graph().as_default():
        gru()  # its loop is a function, as TensorFlow 2 builds them
    v1.disable_control_flow_v2()
    v1.disable_resource_variables()
    for build in (
        peepholes,
        basic,
        lambda: flawed("residual", cells.ResidualWrapper(cells.BasicLSTMCell(2))),
        lambda: flawed("clipped", cells.LSTMCell(2, cell_clip=1.0)),
        lambda: flawed("projected", cells.LSTMCell(3, num_proj=2)),
        lambda: flawed("swish", cells.LSTMCell(2, activation=lambda x: x * tf.sigmoid(x))),
        lambda: flawed("scaled", before=lambda x: (x - 20) / 5),
        lambda: flawed("spare", before=lambda x: [x, v1.get_variable("attention", (7, 5))][0]),
        lambda: flawed("two-heads"),
        lambda: flawed("no-layer", left_out="cell_1"),
        lambda: flawed("no-bias", left_out="cell_2/basic_lstm_cell/bias"),
        lambda: flawed("no-head", left_out="dense"),
        lambda: flawed("no-head-bias", left_out="dense/bias"),
    ):
        with tf.Graph().as_default():
            build()


if __name__ == "__main__":
    os.chdir(Path(sys.argv[1]))
    keras.utils.set_random_seed(0)
    keras_2()
    cells_by_object()
    graphs()
