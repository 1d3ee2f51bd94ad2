"""Membership of the consumer group, through the library's coordinator alone: nothing fetches."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kafka import errors
from kafka.consumer.subscription_state import SubscriptionState
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.protocol.consumer import LeaveGroupRequest

from statecast.kafka.client import PROTOCOLS, Assignment, TopicPartition, Unavailable
from statecast.kafka.deadline import Deadline
from statecast.kafka.failures import describe, raise_if_lasting
from statecast.kafka.kafka_python.link import Link
from statecast.kafka.settings import Settings

log = logging.getLogger(__name__)

_JOIN_WAIT_SECONDS = 0.05  # in one poll
_LEAVE_SECONDS = 2.0
_BARRED_SECONDS = 0.3  # between two looks at a group that does not admit us


class KafkaPythonMember:
    """`protocol_in_use` tells the group's: None while it is empty, and no text while it rebalances."""

    def __init__(
        self, settings: Settings, topics: Sequence[str], protocol: str, protocol_in_use: Callable[[], str | None]
    ) -> None:
        self.is_barred = False
        self._settings, self._protocol_in_use = settings, protocol_in_use
        self._topics = list(topics)
        self._group: str = settings.group["group_id"]
        self._assignor = StickyPartitionAssignor()  # remembers our partitions from one session to the next
        self._assignor.name = protocol
        self._session: _Session | None = None
        self._member_id = ""
        self._lost = False

    def poll(self) -> Assignment | None:
        if self.is_barred and not self._may_join():
            return None
        if self._session is None:
            self._session = _Session(self._settings, self._topics, self._assignor, self._member_id)
        try:
            assignment = self._session.poll()
        except errors.KafkaError as error:
            self._give_up(self._session, error)
            return None
        if assignment and self._lost:
            log.info("back in the group %s", self._group)
            self._lost = False
        return assignment

    def stays(self) -> bool:
        if self._session is None:
            return False
        try:
            return self._session.stays()
        except errors.KafkaError as error:
            self._give_up(self._session, error)
            return False

    def close(self) -> None:
        if session := self._session:
            self._session = None
            try:
                session.leave()
            except errors.KafkaError as error:
                log.warning("could not leave the group %s, which will evict us: %s", self._group, describe(error))
            finally:
                session.link.close()

    def _give_up(self, session: "_Session", error: Exception) -> None:
        # The next session takes over our place, so that the group need not wait for it to expire.
        self._member_id, self._session = session.member_id, None
        session.link.close()
        if isinstance(error, errors.InconsistentGroupProtocolError):
            self.is_barred = True
            return
        raise_if_lasting(error, f"admit us to the group {self._group}", "Read", self._topics)
        if not self._lost:
            log.warning("lost touch with the group %s, and will keep trying: %s", self._group, describe(error))
        self._lost = True
        time.sleep(_JOIN_WAIT_SECONDS)

    def _may_join(self) -> bool:
        time.sleep(_BARRED_SECONDS)
        with suppress(Unavailable):
            if (protocol := self._protocol_in_use()) and protocol not in PROTOCOLS:
                raise_if_lasting(errors.InconsistentGroupProtocolError(), f"admit us to the group {self._group}")
            self.is_barred = protocol not in (None, self._assignor.name)
        return not self.is_barred


class _Subscription(SubscriptionState):  # type: ignore[misc]
    """Keeps the other members' topics from one join to the next.

    The library forgets them, so a leader that lacks one of them would learn of it after each join, and join again.
    """

    def group_subscribe(self, topics: set[str]) -> None:
        super().reset_group_subscription()
        super().group_subscribe(topics)

    def reset_group_subscription(self) -> None:
        pass


class _Session:
    """The membership over one link. An error from `poll` ends it."""

    def __init__(self, settings: Settings, topics: list[str], assignor: Any, member_id: str) -> None:
        self.link = Link(settings)
        self._config: dict[str, Any] = settings.group | {"assignors": [assignor]}
        self._subscription = _Subscription()
        self._subscription.subscribe(topics)
        self._coordinator: Any = None
        self._first_member_id = member_id
        self._assignment: Assignment | None = None
        self._joined = 0.0
        self._start_join()

    @property
    def member_id(self) -> str:
        return str(self._coordinator.group_metadata().member_id) if self._coordinator else self._first_member_id

    def stays(self) -> bool:
        if self._assignment is None:
            return False
        self._coordinator.poll_heartbeat()
        heard = max(self._joined, self._coordinator.heartbeat.last_receive)
        if time.monotonic() - heard > self._config["session_timeout_ms"] / 1000:
            raise errors.KafkaTimeoutError("no heartbeat was answered for a whole session timeout")
        return not self._coordinator.need_rejoin()

    def poll(self) -> Assignment | None:
        if self.stays():
            return self._assignment
        if self._assignment is not None:
            self._assignment = None
            self._start_join()
        with suppress(errors.KafkaError):
            Deadline(_JOIN_WAIT_SECONDS).result(self._joining)
        if self._joining.is_done:
            self._assignment = self._join_deadline.result(self._joining)
        elif self.link.silent or self._coordinator_gone() or not self._join_deadline.left:
            raise errors.KafkaTimeoutError("the coordinator does not answer")
        return self._assignment

    def leave(self) -> None:
        if member_id := self.member_id:
            group, deadline = self._config["group_id"], Deadline(_LEAVE_SECONDS)
            # A join in progress would otherwise take the refusal as a reason to join afresh.
            if self._coordinator:
                self._coordinator.need_rejoin = lambda: False
            # On a connection of its own, since a broker answers nothing behind a pending join.
            request = LeaveGroupRequest(group_id=group, member_id=member_id, max_version=2)
            self.link.ask(request, deadline, self.link.coordinator(group, deadline))

    def _start_join(self) -> None:
        self._joining = self.link.manager.call_soon(self._join)
        self._join_deadline = Deadline(self._config["max_poll_interval_ms"] / 1000 + 2 * self.link.request_seconds)

    async def _join(self) -> Assignment:
        """Runs to its end on the link's thread. The library throws away a join that outlasts its caller."""
        await self.link.connected
        self.link.watch(self._subscription.group_subscription())
        # A leader assigns only the partitions that it has heard of.
        with suppress(errors.RetriableError):
            await self.link.metadata.request_update()
        if self._coordinator is None:
            version = self.link.manager.broker_version
            coordinator = ConsumerCoordinator(self.link.client, self._subscription, api_version=version, **self._config)
            coordinator.reset_generation(self._first_member_id)
            self._coordinator = coordinator
        # Without this, a join begun for changed metadata may be taken for done half way.
        self._coordinator.request_rejoin()
        while self._coordinator.need_rejoin():
            with suppress(errors.RetriableError):
                if await self._coordinator.ensure_active_group_async():
                    break
            await self.link.client._net.sleep(0.1)
        # Nothing else runs on this thread meanwhile, so the generation and the partitions belong together.
        generation = self._coordinator.group_metadata()
        if not self._coordinator.stable():
            raise errors.RebalanceInProgressError
        self._joined = time.monotonic()
        partitions = frozenset(TopicPartition(*each) for each in self._subscription.assigned_partitions())
        return Assignment(partitions, generation)

    def _coordinator_gone(self) -> bool:
        """A frozen broker would hold a join for a minute, though the cluster drops it within seconds."""
        current = self._coordinator and self._coordinator.coordinator_id
        alive = {f"coordinator-{broker.node_id}" for broker in self.link.metadata.brokers()}
        if current and current not in alive:
            return bool(self.link.metadata._last_successful_refresh_ms / 1000 > self._coordinator.heartbeat.last_reset)
        return False
