"""The comments that wait for people, and what people decide."""
