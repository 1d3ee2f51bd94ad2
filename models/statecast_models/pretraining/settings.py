"""All that decides the weights, beside the corpus. The defaults made the shipped ones."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from statecast_models.core.settings import Section


class Settings(Section):
    seed: NonNegativeInt = 0
    shards: PositiveInt = Field(340, description="How many shards of data to make. The run's time follows this.")
    visits: PositiveInt = Field(4, description="Passes through each shard.")
    lanes: PositiveInt = Field(512, description="Series in a batch.")
    window: PositiveInt = Field(64, description="Steps in an update, and so how far back a gradient reaches.")
    windows: PositiveInt = Field(32, description="Updates in one pass through a shard.")
    real_share: float = Field(0.5, ge=0, le=1, description="Of the episodes. The others are simulated.")
    units: PositiveInt = Field(160, description="Of the LSTM.")
    context: PositiveInt = Field(128, description="Units of the layer after it.")
    hidden: PositiveInt = Field(32, description="Units of the layer that runs for each distance.")
    rate: PositiveFloat = Field(4e-3, description="Muon's learning rate at its peak.")
    decay: float = Field(0.05, ge=0, description="Of the weights.")

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.units, self.context, self.hidden

    @property
    def updates(self) -> int:
        return self.shards * self.visits * self.windows
