"""`statecast demo`: a local Kafka, a real worker, and its forecasts live in the terminal and on the web page."""
