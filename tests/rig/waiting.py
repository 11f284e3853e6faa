import time


def eventually(condition, seconds=10):
    """Wait until the condition gives something true, and return that."""
    ends = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < ends, f"still false after {seconds} s"
        time.sleep(0.01)
    return value
