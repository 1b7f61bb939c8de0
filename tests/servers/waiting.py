import time


def wait_for(condition, seconds=90, explain=lambda: ""):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s\n{explain()}"
        time.sleep(0.05)
    return value
