"""Times PyTorch's eager step on one model of the GPU benchmark. Takes a job as JSON, and prints JSON.

PyTorch gets what its guides advise: TF32, channels-last, cuDNN's autotuning, fused Adam, fused
attention and a pinned batch. It logs nothing and gathers no batch, which the Runner does.
"""

import json
import sys
import time

import torch
from torch import nn
from torch.nn import functional


def normalised_conv(inputs, outputs, size, stride=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, width, stride, bottleneck):
        super().__init__()
        self.channels = 4 * width if bottleneck else width
        narrowing = [normalised_conv(inputs, width, 1), nn.ReLU(True)] if bottleneck else []
        self.residual = nn.Sequential(
            *narrowing,
            normalised_conv(width if bottleneck else inputs, width, 3, stride),
            nn.ReLU(True),
            normalised_conv(width, self.channels, 1 if bottleneck else 3),
        )
        fits = stride == 1 and inputs == self.channels
        self.shortcut = nn.Identity() if fits else normalised_conv(inputs, self.channels, 1, stride)

    def forward(self, x):
        return (self.residual(x) + self.shortcut(x)).relu_()


def resnet(side, depths, bottleneck, classes):
    if side > 32:
        layers = [normalised_conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    else:
        layers = [normalised_conv(3, 64, 3), nn.ReLU(True)]
    channels = 64
    for stage, depth in enumerate(depths):
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            layers.append(Residual(channels, 64 * 2**stage, stride, bottleneck))
            channels = layers[-1].channels
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(64, 128, batch_first=True)
        self.head = nn.Linear(128, 10)

    def forward(self, x):
        _, (hidden, _) = self.lstm(x)
        return self.head(hidden[0])


WIDTH, HEADS, BLOCKS, TOKENS, VOCABULARY = 384, 6, 6, 256, 65


def linear(inputs, outputs):
    return nn.Linear(inputs, outputs, bias=False)


def layer_norm():
    return nn.LayerNorm(WIDTH, bias=False)


class DecoderBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = nn.Sequential(layer_norm(), linear(WIDTH, 3 * WIDTH))
        self.mixing = linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(layer_norm(), linear(WIDTH, 4 * WIDTH), nn.ReLU(), linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        parts = self.projection(x).chunk(3, dim=2)
        by_head = [part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts]
        attended = functional.scaled_dot_product_attention(*by_head, is_causal=True)
        x = x + self.mixing(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.zeros(TOKENS, WIDTH))
        blocks = [DecoderBlock() for _ in range(BLOCKS)]
        self.body = nn.Sequential(*blocks, layer_norm(), linear(WIDTH, VOCABULARY))

    def forward(self, ids):
        return self.body(self.embedding(ids) + self.positions).flatten(0, 1)


def mlp():
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10))


def cnn():
    stages = [nn.Sequential(nn.Conv2d(a, b, 3), nn.ReLU(), nn.MaxPool2d(2)) for a, b in [(1, 16), (16, 32)]]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(800, 10))


# How each is built, the shape of a sample, and the number of classes.
MODELS = {
    "mlp": (mlp, [784], 10),
    "cnn": (cnn, [1, 28, 28], 10),
    "lstm": (Recurrent, [64, 64], 10),
    "resnet18": (lambda: resnet(32, [2, 2, 2, 2], False, 10), [3, 32, 32], 10),
    "resnet50": (lambda: resnet(224, [3, 4, 6, 3], True, 1000), [3, 224, 224], 1000),
    "gpt": (Decoder, [TOKENS], VOCABULARY),
}

job = json.loads(sys.argv[1])
on_gpu = job["device"] == "gpu"
device = "cuda" if on_gpu else "cpu"
torch.backends.cuda.matmul.allow_tf32 = True
torch.backends.cudnn.benchmark = True

build, sample_shape, classes = MODELS[job["model"]]
model = build().to(device)
shape = [job["batchSize"], *sample_shape]
if job["model"] == "gpt":
    x, y = torch.randint(classes, shape), torch.randint(classes, shape).flatten()
else:
    x, y = torch.rand(shape), torch.randint(classes, shape[:1])
if x.dim() == 4:
    model = model.to(memory_format=torch.channels_last)
    x = x.contiguous(memory_format=torch.channels_last)
if on_gpu:
    x, y = x.pin_memory(), y.pin_memory()
optimizer = torch.optim.Adam(model.parameters(), fused=True)


def mean_step_ms(seconds):
    """Trains for that long and for at least three steps, and waits for the device to finish."""
    start, steps = time.perf_counter(), 0
    while steps < 3 or time.perf_counter() - start < seconds:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=job["precision"] == "bf16"):
            logits = model(x.to(device, non_blocking=True))
            loss = functional.cross_entropy(logits, y.to(device, non_blocking=True))
        loss.backward()
        optimizer.step()
        steps += 1
    loss.item()
    return 1000 * (time.perf_counter() - start) / steps


mean_step_ms(0)
mean_step_ms(job["seconds"] / 2)
print(json.dumps({"stepMs": mean_step_ms(job["seconds"])}))
