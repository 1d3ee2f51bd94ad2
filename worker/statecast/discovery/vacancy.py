"""A group and an output topic that nobody uses."""

from itertools import count

from statecast.config import Config
from statecast.discovery.choices import Choices, Remarks, flag
from statecast.kafka.client import Cluster, Forbidden, Topic
from statecast_models.core.errors import InputError

_STEM, _MAX_TRIES = 150, 100  # characters of the input's name, which leave room for every suffix


def free_names(config: Config, cluster: Cluster, topic: Topic, choices: Choices, remarks: Remarks) -> tuple[str, str]:
    """Those that a flag or the environment gives are taken as they are, since a new config may be for an old worker."""
    stem = topic.name[:_STEM]
    first = config.kafka.group_id if "group_id" in config.kafka.model_fields_set else f"statecast-{stem}"
    for number in count(1):
        suffix = f"-{number}" if number > 1 else ""
        group, output = choices.group or first + suffix, choices.output_topic or f"{stem}-forecasts{suffix}"
        try:
            is_taken = not choices.group and _is_used(cluster, group)
            is_taken = is_taken or (not choices.output_topic and cluster.topic(output) is not None)
        except Forbidden:
            remarks.warnings.append(
                f"This login may not ask whether the group {group} and the topic {output} are free. `statecast check`"
                " prints the ACLs that a worker needs; or name others with --group and --output-topic."
            )
            return group, output
        if not is_taken:
            break
        if number == _MAX_TRIES:
            raise InputError(f"{_MAX_TRIES} names from {first} on are in use: give --group and --output-topic")
    if number > 1:
        usual = choices.output_topic or f"{stem}-forecasts"
        again = f"{flag('group', choices.group or first)} {flag('output-topic', usual)}"
        remarks.notes.append(
            f"The usual names are in use, so this config starts afresh. To carry on under them, give {again}."
        )
    return group, output


def _is_used(cluster: Cluster, group: str) -> bool:
    """A group's offsets expire in time, but its states do not."""
    return any(map(cluster.topic, (f"{group}-state", f"{group}-dead-letters"))) or cluster.has_group(group)
