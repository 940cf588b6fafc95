import time

PATIENCE_SECONDS = 90


def until(condition, what, seconds=PATIENCE_SECONDS):
    """Returns the condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause := min(pause * 1.3, 0.1))
    return value
