"""What the tests and benchmarks share: real Kafka, the built program and waiting."""
