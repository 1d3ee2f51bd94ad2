"""The ACLs that a worker needs, and which of them it has."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from statecast.config import Config
from statecast.kafka import connect
from statecast.kafka.client import Cluster, Forbidden, Unavailable
from statecast.operations.check.commands import Commands
from statecast.operations.check.findings import Finding
from statecast.ordering.rules import feed_topics
from statecast.recovery.topics import ordering_topics


class Need(NamedTuple):
    kind: str  # as kafka-acls.sh spells it
    name: str
    required: tuple[str, ...]
    useful: tuple[str, ...] = ()

    def __str__(self) -> str:
        is_prefix = self.kind == "transactional-id"
        return f"the transactional ids that begin with {self.name}" if is_prefix else f"the {self.kind} {self.name}"


UNKNOWN = "User:NAME"
_USES = {"Read": "`tail` needs it", "DescribeConfigs": "its settings cannot be checked"}


def topics_for_serve(config: Config) -> list[str]:
    """None where nothing in the config says that `serve` is used."""
    return [config.latest_topic] if config.watches or config.serve.model_fields_set else []


def needs(config: Config, is_ordered: bool) -> list[Need]:
    """Read and Write imply Describe."""
    settings = ("DescribeConfigs",)
    return [
        *(Need("topic", name, ("Read",), settings) for name in (*config.input.topics, *feed_topics(config))),
        Need("topic", config.state_topic, ("Read", "Write"), settings),
        *(Need("topic", name, ("Read", "Write"), settings) for name in ordering_topics(config) if is_ordered),
        Need("topic", config.output.topic, ("Write",), ("Read", *settings)),
        Need("topic", config.dead_letter_topic, ("Write",), settings),
        *(Need("topic", name, (), ("Read", "Write", *settings)) for name in topics_for_serve(config)),
        Need("group", config.kafka.group_id, ("Read",)),
        Need("transactional-id", f"{config.kafka.group_id}/", ("Write",)),
    ]


def grants(commands: Commands, principal: str, wanted: dict[Need, tuple[str, ...]]) -> tuple[str, ...]:
    """One command for all resources of a kind that want the same operations."""
    names = defaultdict(list)
    for need, operations in wanted.items():
        names[tuple(sorted(operations)), need.kind].append(need.name)
    return tuple(commands.allow(principal, operations, kind, some) for (operations, kind), some in names.items())


def check_access(
    config: Config, cluster: Cluster, commands: Commands, principal: str, is_ordered: bool
) -> Iterator[Finding]:
    lacking: dict[Need, tuple[str, ...]] = {}
    untold = []
    for need in needs(config, is_ordered):
        held = _held(config, cluster, need)
        if held is None:
            untold.append(str(need))
        elif missing := tuple(one for one in (*need.required, *need.useful) if one not in held):
            lacking[need] = missing
            if set(missing) & set(need.required):
                yield Finding("problem", f"no ACL allows {_listed(missing)} on {need}")
            else:
                uses = _listed(tuple(_USES[one] for one in missing)) if need.required else "`serve` loses quiet series"
                yield Finding(
                    "warning", f"no ACL allows {_listed(missing)} on {need}: a worker runs without, but {uses}"
                )
    if untold:
        yield Finding("warning", f"the cluster does not tell what is allowed on {_listed(tuple(untold))}")
    if lacking:
        text = f"the commands allow {principal}; give --principal if the brokers know this client by another name"
        if principal == UNKNOWN:
            text = f"nothing tells what the brokers call this client: replace {UNKNOWN} in the commands"
        yield Finding("note", text, grants(commands, principal, lacking))
    elif not untold:
        yield Finding("ok", "allowed to use the topics and the group, and to begin transactions")


def _held(config: Config, cluster: Cluster, need: Need) -> frozenset[str] | None:
    if need.kind == "topic":
        return cluster.topic_rights(need.name)
    if need.kind == "group":
        return cluster.group_rights()
    # No request tells these rights, so they are tried: under an id of its own, or a running worker would be fenced.
    kafka = config.kafka.model_copy(update={"instance_id": f"{config.kafka.instance_id}-check"})
    with closing(connect(kafka)) as other, closing(other.transactor()) as transactor:
        try:
            transactor.prepare()
        except Forbidden:
            return frozenset()
        except Unavailable as error:
            hint = "a cluster of fewer than three brokers must lower transaction.state.log.replication.factor"
            raise Unavailable(f"{error}; {hint}") from None
    return frozenset({"Write"})


def _listed(words: tuple[str, ...]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
