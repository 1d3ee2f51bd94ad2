"""The model that a config names."""

from statecast.config.model import ModelConfig
from statecast_models.serving import folder, shipped
from statecast_models.serving.model import Model


def model_for(config: ModelConfig) -> Model:
    return folder.load(config.path) if config.path else shipped.pretrained(config.pretrained, **config.recipe)


def model_if_any(config: ModelConfig) -> Model | None:
    """None for a folder that is yet to be made."""
    return None if config.path and not config.path.exists() else model_for(config)
