"""What every client must do on a healthy broker."""

import time
from collections import Counter

import pytest
from kafka import KafkaConsumer, structs

from statecast.kafka.client import Aborted, Offset, Outgoing, OutOfRange, Refused, TopicPartition
from tests.worker.kafka.harness import eventually, read_to, settle, to, values_of


class TestCluster:
    def test_a_created_topic_is_described_with_its_defaults(self, harness):
        created = harness.cluster.create_topic(harness.name(), 3, {"cleanup.policy": "compact"})
        assert created == harness.cluster.topic(created.name)
        assert created.partitions == 3
        assert created.config["cleanup.policy"] == "compact"
        assert created.config["delete.retention.ms"] == "86400000"

    def test_creating_a_topic_twice_keeps_the_first(self, harness):
        first = harness.cluster.create_topic(harness.name(), 2, {})
        assert harness.cluster.create_topic(first.name, 5, {}) == first

    def test_a_topic_grows_and_never_shrinks(self, harness):
        name = harness.partition().topic
        assert harness.cluster.add_partitions(name, 3).partitions == 3
        assert harness.cluster.add_partitions(name, 2).partitions == 3
        assert harness.end(TopicPartition(name, 2)) == 0

    def test_a_bad_topic_setting_is_refused(self, harness):
        with pytest.raises(Refused, match=r"no\.such\.setting"):
            harness.cluster.create_topic(harness.name(), 1, {"no.such.setting": "1"})

    def test_a_recreated_topic_has_another_id(self, harness, admin):
        first = harness.cluster.create_topic(harness.name(), 1, {})
        admin.delete_topics([first.name])
        eventually(lambda: harness.cluster.topic(first.name) is None)
        assert harness.cluster.create_topic(first.name, 1, {}).id != first.id

    def test_a_missing_topic_is_never_created_by_using_it(self, harness):
        missing = TopicPartition(harness.name(), 0)
        reader = harness.reader(missing)
        assert harness.assignment(missing).partitions == frozenset()
        assert reader.poll(0.3, 10) == []
        with pytest.raises(Refused, match="does not exist"):
            harness.write(to(missing, b"a"))
        with pytest.raises(Refused, match="does not exist"):
            harness.end(missing)
        assert harness.cluster.topic(missing.topic) is None

    def test_the_high_watermark_lies_beyond_an_open_transaction(self, harness):
        source = harness.partition()
        harness.open_transaction(source, b"a", b"b")
        assert harness.cluster.watermarks([source]) == {source: (0, 2)}

    def test_offsets_are_found_by_timestamp(self, harness):
        source, empty = harness.topic(2)
        producer = harness.foreign_producer()
        for stamp in (1000, 3000, 2000):
            producer.send(source.topic, b"a", partition=0, timestamp_ms=stamp).get(30)
        found = [harness.cluster.offsets_since([source, empty], stamp) for stamp in (-5, 1001, 3001)]
        assert found == [{source: 0}, {source: 1}, {}]

    def test_an_offset_in_an_open_transaction_is_left_out(self, harness):
        held, free = harness.topic(2)
        producer = harness.open_transaction(held)
        offsets = {structs.TopicPartition(*held): structs.OffsetAndMetadata(7, "token")}
        producer.send_offsets_to_transaction(offsets, harness.group)
        assert harness.cluster.stable_offsets([held, free]) == {free: None}
        producer.commit_transaction()
        assert harness.offset(held) == Offset(7, "token")

    def test_offsets_are_deleted_only_from_an_empty_group(self, harness):
        source = harness.partition()
        assert harness.cluster.group_size() == 0
        harness.cluster.delete_offsets([source])
        member = harness.member(source)
        harness.transactor().commit([], {source: Offset(3, "t")}, eventually(member.poll))
        assert harness.cluster.group_size() == 1
        with pytest.raises(Refused, match="stop the group's workers"):
            harness.cluster.delete_offsets([source])
        assert harness.offset(source) == Offset(3, "t")
        member.close()
        assert harness.cluster.group_size() == 0
        harness.cluster.delete_offsets([source])
        assert harness.offset(source) is None


class TestMember:
    def test_a_generation_has_one_assignment(self, harness):
        partitions = harness.topic(3)
        member = harness.member(partitions[0])
        assignment = eventually(member.poll)
        assert assignment.partitions == set(partitions)
        assert member.poll() is assignment

    def test_scaling_moves_only_the_partitions_that_it_must(self, harness):
        source = harness.topic(6)[0]
        members = [harness.member(source), harness.member(source)]
        two = settle(members, 6)
        three = settle([*members, newcomer := harness.member(source)], 6)
        assert [len(each.partitions) for each in three] == [2, 2, 2]
        assert all(after.partitions < before.partitions for before, after in zip(two, three, strict=False))
        newcomer.close()
        again = settle(members, 6)
        assert all(after.partitions > before.partitions for before, after in zip(three, again, strict=False))

    def test_added_partitions_are_assigned(self, harness):
        source = harness.partition()
        member = harness.member(source)
        settle([member], 1)
        harness.cluster.add_partitions(source.topic, 3)
        assert len(settle([member], 3)[0].partitions) == 3

    def test_a_member_can_leave_in_the_middle_of_a_join(self, harness):
        source = harness.partition()
        harness.assignment(source)  # never polled again, so the rebalance cannot end
        joining = harness.member(source)
        eventually(lambda: joining.poll() is None and harness.cluster.group_size() == 2)
        joining.close()
        assert harness.cluster.group_size() == 1

    def test_a_session_timeout_that_the_broker_forbids_is_refused(self, harness):
        member = harness.member(harness.partition(), harness.connect(session_timeout="2h"))
        with pytest.raises(Refused, match=r"kafka\.session_timeout"):
            eventually(member.poll)


class TestReader:
    def test_messages_arrive_as_they_were_written(self, harness):
        source = harness.partition()
        keys, values = [b"a", None, b"", b"d" * 200, None], [b"1", b"2", None, b"4" * 70_000, None]
        before = int(time.time() * 1000)
        harness.write(Outgoing(source.topic, 0, keys, values, [[("why", b"because")]] * 5))
        (batch,) = read_to(harness.reader(source), source, 5)
        assert (batch.offsets, batch.keys, batch.values, batch.lag) == ([0, 1, 2, 3, 4], keys, values, 0)
        assert all(before <= stamp <= time.time() * 1000 for stamp in batch.timestamps)

    def test_only_the_headers_that_name_a_schema_are_kept(self, harness):
        source = harness.partition()
        both = {"__value_schema_id": b"\x01v", "__key_schema_id": b"\x01k"}
        headers = [[], [("trace", b"t"), *both.items()], [("trace", b"t")], [("__value_schema_id", b"w")]]
        harness.write(Outgoing(source.topic, 0, [None] * 4, [b"a"] * 4, headers))
        reader = harness.reader(source)
        first = eventually(lambda: [batch for batch in reader.poll(0.1, 2) if batch.offsets])
        ids = [one for batch in first + read_to(reader, source, 4) for one in batch.schema_ids.items()]
        assert ids == [(1, both), (3, {"__value_schema_id": b"w"})]

    @pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
    def test_every_codec_is_read(self, harness, codec):
        source = harness.partition()
        producer = harness.foreign_producer(compression_type=codec, linger_ms=1000)
        values = [b"%d" % number * 100 for number in range(20)]
        for number, value in enumerate(values):
            producer.send(source.topic, value, timestamp_ms=5000 - number)
        producer.flush()
        batches = read_to(harness.reader(source), source, 20)
        assert values_of(batches) == values
        assert [stamp for batch in batches for stamp in batch.timestamps] == list(range(5000, 4980, -1))

    def test_the_brokers_timestamp_wins_where_the_topic_says_so(self, harness):
        source = harness.partition({"message.timestamp.type": "LogAppendTime"})
        stamp = harness.foreign_producer().send(source.topic, b"a", timestamp_ms=1).get(10).timestamp
        assert read_to(harness.reader(source), source, 1)[-1].timestamps == [stamp] != [1]

    def test_following_again_discards_what_was_fetched_ahead(self, harness):
        source = harness.partition()
        harness.write(to(source, b"a", b"b", b"c", b"d"))
        reader = harness.reader(source, position=1)
        (batch,) = eventually(lambda: reader.poll(0.1, 1))
        assert (batch.values, batch.position, batch.lag) == ([b"b"], 2, 2)
        reader.follow(source, 0)
        assert values_of(read_to(reader, source, 4)) == [b"a", b"b", b"c", b"d"]

    def test_a_dropped_partition_yields_nothing_more(self, harness):
        source = harness.partition()
        harness.write(to(source, b"a", b"b"))
        reader = harness.reader(source)
        eventually(lambda: reader.poll(0.1, 1))
        reader.drop(source)
        reader.drop(source)
        assert reader.poll(0.2, 10) == []

    @pytest.mark.parametrize("limit", [1, 30])
    def test_partitions_take_turns(self, harness, limit):
        partitions = harness.topic(3)
        harness.write(*(to(source, *[b"a"] * 100) for source in partitions))
        reader, heard, counts = harness.reader(*partitions), set(), Counter()
        # A library may hand over one fetch's partitions a moment apart.
        eventually(lambda: heard.update(batch.source for batch in reader.poll(0.1, 1)) or len(heard) == 3)
        for _ in range(6):
            batches = eventually(lambda: reader.poll(0, limit))
            assert len(values_of(batches)) == limit
            counts.update({batch.source: len(batch.values) for batch in batches})
        assert counts == dict.fromkeys(partitions, 2 * limit)

    def test_a_backlog_of_many_fetches_arrives_in_order(self, harness):
        source = harness.partition()
        values = [b"%01000d" % number for number in range(5000)]
        harness.write(to(source, *values))
        assert harness.committed(source) == values

    def test_all_that_was_there_by_a_moment_is_read_and_nothing_is_fetched_ahead(self, harness):
        busy, quiet, blocked = harness.topic(3)
        harness.open_transaction(blocked, b"open")
        reader = harness.reader(busy, quiet, blocked)

        def as_of_now():
            now = time.monotonic()
            return [value for batches in iter(lambda: reader.poll(600, 1000, now), []) for value in values_of(batches)]

        harness.write(to(busy, b"first"))
        assert eventually(as_of_now) == [b"first"]  # it has to connect
        for values in ([b"second"], [], [bytes([number]) * 400_000 for number in range(8)]):
            harness.write(to(busy, *values))
            assert as_of_now() == values
            assert not reader._fetches

    def test_the_position_passes_markers_and_aborted_records(self, harness):
        source = harness.partition()
        producer = harness.open_transaction(source, b"aborted")
        reader = harness.reader(source)
        (held,) = read_to(reader, source, 0)
        assert (held.values, held.position, held.lag, held.blocked) == ([], 0, 1, True)
        producer.abort_transaction()
        freed = read_to(reader, source, 2)
        assert (values_of(freed), freed[-1].lag, freed[-1].blocked) == ([], 0, False)
        producer.begin_transaction()
        producer.send(source.topic, b"committed")
        producer.commit_transaction()
        assert values_of(read_to(reader, source, 4)) == [b"committed"]
        assert harness.committed(source) == [b"committed"]

    def test_the_lag_behind_an_open_transaction_is_true_and_grows(self, harness):
        source = harness.partition()
        harness.write(to(source, b"before"))
        producer = harness.open_transaction(source, b"open")
        reader = harness.reader(source)
        last = read_to(reader, source, 1)[-1]
        assert (last.position, last.lag, last.blocked) == (1, 1, True)
        harness.write(to(source, b"a", b"b"))
        (last,) = eventually(lambda: reader.poll(0.1, 10))
        assert (last.values, last.position, last.lag, last.blocked) == ([], 1, 3, True)
        producer.commit_transaction()
        batches = read_to(reader, source, 5)
        assert (values_of(batches), batches[-1].lag, batches[-1].blocked) == ([b"open", b"a", b"b"], 0, False)

    def test_a_position_outside_the_log_drops_that_partition_alone(self, harness, admin):
        early, late, sound = harness.topic(3)
        harness.write(to(early, b"a", b"b"), to(sound, b"c"))
        admin.delete_records({structs.TopicPartition(*early): 1})
        assert harness.cluster.watermarks([early]) == {early: (1, 2)}
        reader, failures, values = harness.reader(early, sound), set(), []
        reader.follow(late, 9)

        def finished():
            try:
                values.extend(values_of(reader.poll(0.1, 10)))
            except OutOfRange as error:
                failures.add((error.source, error.position))
            return len(failures) == 2 and values

        assert eventually(finished) == [b"c"]
        assert failures == {(early, 0), (late, 9)}
        assert reader.poll(0.2, 10) == []

    def test_a_recreated_topic_is_out_of_range_however_long_it_is(self, harness, admin):
        source, other = harness.partition(), harness.partition()
        harness.write(to(source, b"old"))
        reader = harness.reader(source, other)
        read_to(reader, source, 1)
        admin.delete_topics([source.topic])
        eventually(lambda: harness.cluster.topic(source.topic) is None)
        harness.write(to(other, b"flows"))
        assert values_of(read_to(reader, other, 1)) == [b"flows"]
        harness.cluster.create_topic(source.topic, 1, {})
        harness.write(to(source, b"new", b"newer"))
        with pytest.raises(OutOfRange):
            eventually(lambda: values_of(reader.poll(0.1, 10)))
        reader.follow(source, 0)
        assert values_of(read_to(reader, source, 2)) == [b"new", b"newer"]


class TestTransactor:
    def test_messages_and_offsets_commit_together(self, harness):
        source, output = harness.partition(), harness.partition()
        transactor, assignment = harness.transactor(), harness.assignment(source)
        transactor.commit([], {}, assignment)
        for number in range(3):
            transactor.prepare()
            messages = iter([to(output, b"a%d" % number), to(output), to(output, b"b%d" % number)])
            transactor.commit(messages, {source: Offset(number, f"t{number}")}, assignment)
        assert harness.committed(output) == [b"a0", b"b0", b"a1", b"b1", b"a2", b"b2"]
        assert harness.offset(source) == Offset(2, "t2")

    def test_a_commit_succeeds_until_the_member_rejoins_and_is_fenced_after(self, harness):
        source, output = harness.topic(2)[0], harness.partition()
        first, second, transactor = harness.member(source), harness.member(source), harness.transactor()
        old = eventually(first.poll)
        eventually(lambda: second.poll() is None and harness.cluster.group_size() == 2)
        time.sleep(1)  # for a heartbeat to bring the news
        transactor.commit([to(output, b"in time")], {source: Offset(1, "")}, old)
        settle([first, second], 2)
        with pytest.raises(Aborted, match="new generation"):
            transactor.commit([to(output, b"stale")], {source: Offset(2, "")}, old)
        assert harness.committed(output) == [b"in time"]
        assert harness.offset(source).position == 1

    def test_a_member_that_is_only_asked_whether_it_stays_never_rejoins(self, harness):
        source = harness.topic(2)[0]
        first, second, transactor = harness.member(source), harness.member(source), harness.transactor()
        assert not first.stays()
        old = eventually(first.poll)
        assert first.stays()
        eventually(lambda: second.poll() is None and not first.stays())
        for _ in range(20):
            assert (first.stays(), second.poll()) == (False, None)
        transactor.commit([], {source: Offset(1, "")}, old)
        settle([first, second], 2)
        assert first.stays()

    def test_a_twin_with_the_same_instance_id_is_named(self, harness):
        source = harness.partition()
        assignment = harness.assignment(source)
        first, twin = (harness.transactor(harness.connect(instance_id="pod-0")) for _ in range(2))
        with pytest.raises(Aborted, match=r"another process.*pod-0.*kafka\.instance_id"):
            first.commit([to(source, b"fenced")], {source: Offset(1, "")}, assignment)
        twin.commit([to(source, b"twin")], {source: Offset(1, "")}, assignment)
        assert harness.committed(source) == [b"twin"]

    @pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
    def test_a_failure_among_the_messages_leaves_nothing_open(self, harness, failure):
        source = harness.partition()
        transactor, assignment = harness.transactor(), harness.assignment(source)

        def messages():
            yield to(source, b"lost")
            raise failure

        with pytest.raises(failure):
            transactor.commit(messages(), {source: Offset(1, "")}, assignment)
        assert harness.cluster.stable_offsets([source]) == {source: None}
        transactor.prepare()
        transactor.commit([to(source, b"kept")], {source: Offset(1, "")}, assignment)
        assert harness.committed(source) == [b"kept"]

    @pytest.mark.parametrize(
        ("config", "key", "value", "mend"),
        [
            ({"max.message.bytes": "1000"}, b"key", b"x" * 2000, "max.message.bytes"),
            ({"cleanup.policy": "compact"}, None, b"x", "cleanup.policy"),
        ],
        ids=["too large", "no key"],
    )
    def test_one_unacceptable_message_refuses_the_whole_commit(self, harness, config, key, value, mend):
        source, output = harness.partition(), harness.partition(config)
        messages = [to(source, b"a"), to(output, b"b", b"c"), to(output, value, key=key)]
        with pytest.raises(Refused, match=mend):
            harness.transactor().commit(messages, {source: Offset(1, "")}, harness.assignment(source))
        assert harness.committed(source) == harness.committed(output) == []
        assert harness.offset(source) is None

    def test_a_topic_with_a_small_limit_takes_many_small_messages(self, harness):
        source = harness.partition({"max.message.bytes": "1000"})
        values = [b"%0100d" % number for number in range(100)]
        harness.transactor().commit([to(source, *values)], {source: Offset(1, "")}, harness.assignment(source))
        assert harness.committed(source) == values

    def test_a_deleted_topic_ends_in_a_refusal(self, harness, admin):
        source, output = harness.partition(), harness.partition()
        transactor = harness.transactor(harness.connect(transaction_timeout="3s"))
        assignment = harness.assignment(source)
        transactor.commit([to(output, b"a")], {source: Offset(1, "")}, assignment)
        admin.delete_topics([output.topic])
        eventually(lambda: harness.cluster.topic(output.topic) is None)
        with pytest.raises((Aborted, Refused)):
            transactor.commit([to(output, b"b")], {source: Offset(2, "")}, assignment)
        transactor.prepare()
        with pytest.raises(Refused, match="does not exist"):
            transactor.commit([to(output, b"b")], {source: Offset(2, "")}, assignment)
        assert harness.offset(source).position == 1

    def test_a_timeout_that_the_broker_forbids_is_refused(self, harness):
        with pytest.raises(Refused, match=r"kafka\.transaction_timeout"):
            harness.transactor(harness.connect(transaction_timeout="1h"))


class TestWriter:
    def test_keys_land_where_javas_producer_puts_them(self, harness):
        # The hashes are test vectors of Kafka's own murmur2.
        hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
        partitions = harness.topic(7)
        harness.write(Outgoing(partitions[0].topic, None, list(hashes), list(hashes)))
        for key, hashed in hashes.items():
            assert key in harness.committed(partitions[(hashed & 0x7FFFFFFF) % 7])

    def test_headers_reach_other_consumers(self, harness):
        source = harness.partition()
        harness.write(Outgoing(source.topic, None, [None], [b"a"], [[("reason", b"bad json")]]))
        servers = harness.broker.bootstrap_servers
        consumer = KafkaConsumer(source.topic, bootstrap_servers=servers, auto_offset_reset="earliest")
        assert next(harness.own(consumer)).headers == [("reason", b"bad json")]

    def test_a_partition_that_the_topic_lacks_is_refused(self, harness):
        with pytest.raises(Refused, match="none numbered 1"):
            harness.write(to(TopicPartition(harness.partition().topic, 1), b"a"))

    def test_a_partition_that_was_just_added_is_written(self, harness):
        source, writer = harness.partition(), harness.own(harness.cluster.writer())
        writer.write([to(source, b"a")])
        harness.cluster.add_partitions(source.topic, 2)
        added = TopicPartition(source.topic, 1)
        writer.write([to(added, b"b")])
        assert harness.committed(added) == [b"b"]
