"""What to say when a sensor's readings are spread over partitions, each of which then keeps a state of its own."""

from collections.abc import Iterable

from statecast.kafka.client import TopicPartition
from statecast_models.core.fields import WHOLE_SENSOR
from statecast_models.core.readings import Series


def explain_keyless(topic: str) -> str:
    return (
        f"{topic} has messages without a key, which producers spread over its partitions; each sensor's readings"
        " must stay on one partition, so key them by sensor (in Telegraf, set routing_tag)"
    )


def explain_spread(series: Series, sources: Iterable[TopicPartition]) -> str:
    one, other, *_ = sorted(sources)
    mend = "key its messages by sensor" if one.topic == other.topic else "send it to one topic, or name the two apart"
    what = "it" if series.field == WHOLE_SENSOR else f"its {series.field!r}"
    return (
        f"the sensor {series.sensor!r} is on partitions {one} and {other}, and each forecasts {what} from that"
        f" share of the readings alone: {mend}"
    )
