"""Streaming LSTM forecasts for sensors on Kafka."""
