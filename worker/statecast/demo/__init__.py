"""`statecast demo`: a local Kafka, a short training run, a real worker and a live view of its forecasts."""
