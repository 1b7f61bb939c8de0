"""Scoring files: readers, writers and resuming."""
