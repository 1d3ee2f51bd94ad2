"""What Statecast needs from Kafka (`client`), and the libraries that provide it."""
