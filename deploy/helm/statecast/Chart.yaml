apiVersion: v2
name: statecast
description: Streaming LSTM forecasts for sensors on Kafka, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
