"""Reads each workload's folder twice with DataLoader and torchvision, and prints the paces of both passes."""

import json
import sys
import time

from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder


def open_loader(workload):
    size = workload["size"]
    if workload["augment"]:
        crop = transforms.RandomResizedCrop(size) if size > 32 else transforms.RandomCrop(size, padding=4)
        framing = [crop, transforms.RandomHorizontalFlip()]
    else:
        framing = [transforms.Resize((size, size))] if size > 32 else []
    normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    pictures = ImageFolder(workload["folder"], transforms.Compose([*framing, transforms.ToTensor(), normalise]))
    return DataLoader(
        pictures,
        batch_size=workload["batchSize"],
        shuffle=True,
        num_workers=workload["workers"],
        persistent_workers=True,
    )


def read_pass(loader):
    start, busy = time.perf_counter(), time.thread_time()
    for _ in loader:
        pass
    return {
        "perSecond": len(loader.dataset) / (time.perf_counter() - start),
        "threadMs": 1000 * (time.thread_time() - busy) / len(loader),
    }


def measure(workload):
    loader = open_loader(workload)
    return [read_pass(loader), read_pass(loader)]


print(json.dumps([measure(workload) for workload in json.loads(sys.argv[1])]))
