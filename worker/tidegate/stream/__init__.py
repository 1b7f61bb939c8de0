"""The worker: from a Kafka topic to verdicts, flags, dead letters and the review queue."""
