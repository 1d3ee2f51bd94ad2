"""The names of the ordering stage's two topics."""

from collections.abc import Iterable

from statecast.config import Config
from statecast.config.messages import topic_name
from statecast_models.core.errors import InputError


def ordered_topic(config: Config) -> str:
    return config.state_topic.removesuffix("-state") + "-ordered"


def stage_topic(config: Config) -> str:
    return config.state_topic.removesuffix("-state") + "-stage"


def require_own_names(config: Config, feeds: Iterable[str]) -> None:
    others = {*config.input.topics, *feeds, config.output.topic, config.dead_letter_topic, config.latest_topic}
    for name in (ordered_topic(config), stage_topic(config)):
        try:
            if topic_name(name) in others:
                raise ValueError(f"{name} has another use")
        except ValueError as error:
            raise InputError(f"the ordering stage names its topics after checkpoint.topic, but {error}") from None
