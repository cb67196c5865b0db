"""Prints the scalars a second that TensorBoard's EventAccumulator reads: the best of three runs."""
import sys
import time

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

directory, count = sys.argv[1], int(sys.argv[2])


def seconds():
    start = time.perf_counter()
    points = EventAccumulator(directory, size_guidance={"scalars": 0}).Reload().Scalars("loss")
    assert len(points) == count
    return time.perf_counter() - start


print(count / min(seconds() for _ in range(3)))
