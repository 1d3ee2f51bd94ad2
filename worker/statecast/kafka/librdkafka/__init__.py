"""The client interface with every message written by librdkafka, through confluent-kafka.

Reading, membership and administration stay with the other adapter. `docs/kafka-client.md` says why.
"""
