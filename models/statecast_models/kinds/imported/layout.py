"""The state of an imported model's series. As for any model, all zeros is a series that has seen nothing."""

import numpy as np

from statecast_models.kinds.imported.spec import ImportedSpec
from statecast_models.series import anomaly
from statecast_models.series.grid import POSITION
from statecast_models.series.states import Layouts

# The latest value that the grid gave for one field.
LANE = np.dtype([("known", "<i8"), ("step", "<i8"), ("value", "<f8")])

# Where a series stands in gathering its fields into steps.
CURSOR = np.dtype(
    [
        ("opened", "<i8"),  # whether `step` is set
        ("step", "<i8"),  # the latest that any field has reached
        ("pending", "<i8"),  # whether that step still waits for a field
        ("taken", "<i8"),  # the steps given to the network, without the filled ones
        ("last", "<i8"),  # the last of them
        ("before", "<i8"),  # the one before it
        ("broken", "<i8"),  # whether the network has absorbed a wild step, and must restart
    ]
)


def layouts(spec: ImportedSpec) -> Layouts:
    """The window is in the readings' own units, so it outlives a retrained network or a refitted scaler."""
    width = spec.wiring.width
    statistics = [
        ("position", POSITION, (width,)),
        ("lanes", LANE, (width,)),
        ("cursor", CURSOR),
        ("filled", "<i8"),  # steps written to the window since it restarted
        ("window", "<f8", (spec.window or 1, width)),  # a ring, whose oldest step is at `filled` modulo its length
    ]
    network = [
        ("warmth", "<i8"),  # readings since a restart
        *anomaly.layout(spec.wiring.target_count, spec.horizon),
        ("lstm", "<f4", (spec.state_width,)),
    ]
    return Layouts(np.dtype(statistics), np.dtype(network))
