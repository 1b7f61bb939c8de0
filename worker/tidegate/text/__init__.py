"""From raw text to padded token batches. Everything here is pure."""
