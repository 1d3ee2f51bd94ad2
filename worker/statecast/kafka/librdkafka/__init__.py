"""The client interface with every message read and written by librdkafka, through confluent-kafka.

Membership and administration cost nothing per message, and stay with kafka-python. `docs/kafka-client.md` says why.
"""
