"""Times PyTorch's eager step on the example's CNN for SECONDS, and prints JSON."""

import json
import sys
import time

started = time.perf_counter()

import torch
from torch import nn

BATCH_SIZE = 64
seconds = float(sys.argv[1])

data_started = time.perf_counter()
images = torch.rand(200 * BATCH_SIZE, 1, 28, 28)
labels = torch.arange(len(images)) % 10
data_seconds = time.perf_counter() - data_started


def step_ends(layout):
    """Trains for ever, and yields the time at the end of each step."""
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 10),
    ).to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters())
    while True:
        for rows in torch.randperm(len(images)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            optimizer.step()
            yield time.perf_counter()


def run_for(ends, duration):
    """Gives the mean milliseconds of the steps that fill the duration."""
    first = next(ends)
    for count, end in enumerate(ends, 1):
        if end - first > duration:
            return 1000 * (end - first) / count


layouts = [step_ends(torch.contiguous_format), step_ends(torch.channels_last)]
first_step_ms = 1000 * (next(layouts[0]) - started - data_seconds)
means = []
for ends in layouts:
    run_for(ends, seconds / 3)
    means.append(run_for(ends, seconds))

# The faster of the two memory layouts counts.
print(json.dumps({"stepMs": min(means), "firstStepMs": first_step_ms}))
