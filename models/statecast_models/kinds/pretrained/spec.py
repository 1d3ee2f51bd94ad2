"""What a model on the pretrained network is, apart from its weights."""

from pydantic import Field, PositiveInt

from statecast_models.core.spec import Bounds, Foresight, OpenGrid, Outlook, Units


class PretrainedSpec(Outlook, Foresight):
    grid: OpenGrid = OpenGrid()
    bounds: dict[str, Bounds] = Field(default_factory=dict)  # by field
    version: PositiveInt  # of the shipped weights that these are, or began as
    units: Units
    context: Units
    hidden: Units
