"""The ordering stage: it decides once what depends on the clock or on the order between partitions."""
