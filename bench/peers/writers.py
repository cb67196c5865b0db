"""Times one workload with torch's and tensorboardX's writers: the best of three runs of each."""
import json
import sys
import time
from pathlib import Path

import numpy as np
import tensorboardX
import torch
import torch.utils.tensorboard

order = json.loads(sys.argv[1])
name, calls = order["name"], order["calls"]
data = np.fromfile(order["file"], order["dtype"]).reshape(order["shape"])

tags = [f"group/metric_{i}" for i in range(10_000)]
boxes = np.array([[15 * i, 20 * i, 15 * i + 120, 20 * i + 90] for i in range(20)])
captions = [f"class {i}" for i in range(20)]
labels = np.arange(100_000) % 2
faces = (np.arange(60_000, dtype=np.int32) % 10_000).reshape(1, -1, 3)


def scalars(count):
    def log(writer, step):
        for tag in tags[:count]:
            writer.add_scalar(tag, 0.5, step)

    return log


def mesh(writer, step):
    writer.add_mesh("mesh", torch.from_numpy(data), faces=torch.from_numpy(faces), global_step=step)


# A workload is found by the longest name here that its own name starts with.
WORKLOADS = {
    "scalar": lambda w, step: w.add_scalar("loss", 1 / (step + 1), step),
    "ten scalars": scalars(10),
    "10,000 tags": scalars(10_000),
    "text": lambda w, step: w.add_text("notes", "The loss went down again.", step),
    "image": lambda w, step: w.add_image("image", data, step, dataformats="HWC"),
    "image 300² float": lambda w, step: w.add_image("image", data, step),
    "image 512², 20 boxes": lambda w, step: w.add_image_with_boxes(
        "boxes", data, boxes, step, dataformats="HWC", labels=captions
    ),
    "grid": lambda w, step: w.add_images("grid", data, step, dataformats="NHWC"),
    "video": lambda w, step: w.add_video("video", data.transpose(0, 3, 1, 2)[None], step, fps=10),
    "histogram": lambda w, step: w.add_histogram("weights", data, step),
    "audio": lambda w, step: w.add_audio("sound", data, step),
    "PR curve": lambda w, step: w.add_pr_curve("pr", labels, data, step, num_thresholds=127),
    "mesh": mesh,
    "embedding": lambda w, step: w.add_embedding(data, tags[:2000], global_step=step),
    "hparams": lambda w, step: w.add_hparams({"rate": 0.01, "layers": 4, "optimizer": "adam"}, {}),
    "layout": lambda w, step: w.add_custom_scalars({"Loss": {"All": ["Multiline", ["train", "val"]]}}),
}
log = WORKLOADS[max((key for key in WORKLOADS if name.startswith(key)), key=len)]


def run(module, directory):
    start = time.perf_counter()
    writer = module.SummaryWriter(str(directory))
    opened = time.perf_counter()
    for step in range(calls):
        log(writer, step)
    called = time.perf_counter()
    writer.close()
    closed = time.perf_counter()
    size = sum(path.stat().st_size for path in directory.rglob("*"))
    return {
        "callMs": 1000 * (called - opened) / calls,
        "totalMs": 1000 * (closed - start) / calls,
        "bytes": size / calls,
    }


results = {}
for peer, module in {"torch": torch.utils.tensorboard, "tensorboardX": tensorboardX}.items():
    runs = [run(module, Path(order["scratch"], peer, str(i))) for i in range(3)]
    results[peer] = {key: min(each[key] for each in runs) for key in runs[0]}
print(json.dumps(results))
