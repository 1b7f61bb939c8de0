"""The review desk: a web page and a JSON API over the queue."""
