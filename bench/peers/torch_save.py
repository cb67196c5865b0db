"""Trains dense layers with Adam, saves once with torch.save, and prints what the save cost."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import torch


def memory(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


width, depth = map(int, sys.argv[1:])
model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(depth)))
optimizer = torch.optim.Adam(model.parameters(), 1e-5)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.ones(8, width)).square().mean().backward()
    optimizer.step()

with tempfile.NamedTemporaryFile() as file:
    Path("/proc/self/clear_refs").write_text("5")
    before, start = memory("VmRSS"), time.perf_counter()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, file.name)
    stall = time.perf_counter() - start
    os.fsync(file.fileno())
    cost = {
        "stallMs": 1000 * stall,
        "totalMs": 1000 * (time.perf_counter() - start),
        "extraBytes": memory("VmHWM") - before,
        "bytes": os.path.getsize(file.name),
    }
print(json.dumps(cost))
