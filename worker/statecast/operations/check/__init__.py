"""Whether the cluster, the topics and the model are fit to run. It writes no message and joins no group."""

from collections.abc import Iterator
from contextlib import closing

from statecast.config import Config
from statecast.formats import check_formats
from statecast.kafka import connect
from statecast.kafka.client import Forbidden
from statecast.operations.check.access import UNKNOWN, check_access, grants, needs
from statecast.operations.check.checkpoints import check_checkpoints
from statecast.operations.check.commands import Commands
from statecast.operations.check.findings import Finding
from statecast.operations.check.messages import check_messages, check_registry
from statecast.operations.check.principal import likely_principal
from statecast.operations.check.topics import TopicChecks
from statecast.ordering.rules import Rules, is_asked_for
from statecast.recovery.model import Models
from statecast_models.core.errors import InputError, StatecastError
from statecast_models.device.backends import open_backend
from statecast_models.serving.forecaster import Forecaster
from statecast_models.serving.sharing import seats_for


def run_checks(config: Config, principal: str | None) -> Iterator[Finding]:
    """A failure of one part is a finding, and the other parts go on. With `principal`, every ACL is given for it."""
    check_formats(config)
    models = unloadable = None
    try:
        models = Models.open(config)
    except InputError as error:
        unloadable = error
    try:
        yield from _check_cluster(config, models, principal)
    except InputError:
        raise  # the config's own fault
    except StatecastError as error:
        yield Finding("problem", str(error))
    yield from _guarded(check_registry(config))
    yield from _guarded(_check_models(config, models)) if models else [Finding("problem", str(unloadable))]


def _check_cluster(config: Config, models: Models | None, principal: str | None) -> Iterator[Finding]:
    kafka, commands = config.kafka, Commands(config.kafka)
    is_ordered = Rules(config, models.of_entry).is_on if models else is_asked_for(config)
    with closing(connect(kafka)) as cluster:
        own = principal or likely_principal(kafka) or UNKNOWN
        login = f" with {kafka.sasl.mechanism}" if kafka.sasl else ""
        yield Finding("ok", f"connected to {kafka.bootstrap_servers} over {kafka.protocol}{login}")
        for finding in _guarded(check_access(config, cluster, commands, own, is_ordered)):
            if not (principal and finding.commands):
                yield finding
        if principal:
            everything = {need: (*need.required, *need.useful) for need in needs(config, is_ordered)}
            yield Finding("ok", f"the commands give {principal} all it needs", grants(commands, principal, everything))

        topics = TopicChecks(config, cluster, commands, is_ordered)
        yield from _guarded(topics.findings(is_for_another=principal is not None))
        yield from _guarded(check_messages(config, cluster, topics.inputs, models))
        if (state := topics.found.get(config.state_topic)) and topics.inputs:
            yield from _guarded(check_checkpoints(config, cluster, state, topics.inputs, models, is_ordered))


def _check_models(config: Config, models: Models) -> Iterator[Finding]:
    backend = open_backend(config.model.device)
    for place, (model, seat) in enumerate(zip(models, seats_for(models, backend, 2 * len(models)), strict=True)):
        Forecaster(model, backend, 1, (), seat)  # which runs the probe
        whose = f" of {', '.join(models.entries_of(place))}" if config.models else ""
        facts = f"{model.fingerprint}{whose} ({model.spec.grid}, {model.spec.ahead} ahead)"
        yield Finding("ok", f"the model {facts} gives its test forecast on {backend.name}, {backend.device}")


def _guarded(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except Forbidden as error:
        yield Finding("problem", error.fact)
    except StatecastError as error:
        yield Finding("problem", str(error))
