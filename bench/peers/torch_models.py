"""Times PyTorch's eager mode on one model of the suite `models`, given as JSON, and prints JSON."""

import json
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

CLASSES, FEATURES, HEADS, DROPOUT = 10, 32, 4, 0.1
FIRST_STEPS, BATCHES = 5, 4

job = json.loads(sys.argv[1])
workload, seconds = job["workload"], job["seconds"]
kind, batch_size, length = workload["kind"], workload["batchSize"], workload["length"]
width, depth, vocabulary = workload["width"], workload["depth"], workload.get("vocabulary")


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(FEATURES, width, depth, batch_first=True)
        self.head = nn.Linear(width, CLASSES)

    def forward(self, x):
        return self.head(self.gru(x)[1][-1])


class Attention(nn.Module):
    def forward(self, joined):
        heads = [part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in joined.chunk(3, 2)]
        rate = DROPOUT if self.training else 0
        attended = F.scaled_dot_product_attention(*heads, dropout_p=rate, is_causal=True)
        return attended.transpose(1, 2).flatten(2)


class Sum(nn.ModuleList):
    def forward(self, x):
        return self[0](x) + self[1](x)


class MeanOverTokens(nn.Module):
    def forward(self, x):
        return x.mean(1)


def transformer():
    def residual(expansion, middle, inner):
        stack = [nn.Linear(width, expansion * width), middle, nn.Linear(inner, width)]
        return Sum([nn.Identity(), nn.Sequential(nn.LayerNorm(width), *stack, nn.Dropout(DROPOUT))])

    blocks = []
    for _ in range(depth):
        blocks += [residual(3, Attention(), width), residual(4, nn.GELU(), 4 * width)]
    head = [nn.LayerNorm(width), nn.Linear(width, vocabulary)]
    return nn.Sequential(nn.Embedding(vocabulary, width), *blocks, *head)


def normalised_conv(inputs, outputs, size, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


def pooled_classes(channels):
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES)]


def resnet():
    stack, channels = [*normalised_conv(3, width, 3), nn.ReLU(True)], width
    for block in range(3 * depth):
        filters = width * 2 ** (block // depth)
        stride = 1 if filters == channels else 2
        inner = [*normalised_conv(channels, filters, 3, stride), nn.ReLU(True)]
        inner += normalised_conv(filters, filters, 3)
        shortcut = [] if stride == 1 else normalised_conv(channels, filters, 1, stride)
        stack += [Sum([nn.Sequential(*shortcut), nn.Sequential(*inner)]), nn.ReLU(True)]
        channels = filters
    return nn.Sequential(*stack, *pooled_classes(channels))


def twice(inputs, filters):
    convs = [nn.Conv2d(channels, filters, 3, padding=1) for channels in (inputs, filters)]
    return nn.Sequential(convs[0], nn.ReLU(True), convs[1], nn.ReLU(True))


class Level(nn.Module):
    def __init__(self, inputs, filters, below):
        super().__init__()
        self.first = twice(inputs, filters)
        lower = Level(filters, 2 * filters, below - 1) if below > 1 else twice(filters, 2 * filters)
        up = nn.ConvTranspose2d(2 * filters, filters, 2, 2)
        self.lower = nn.Sequential(nn.MaxPool2d(2), lower, up)
        self.last = twice(2 * filters, filters)

    def forward(self, x):
        skipped = self.first(x)
        return self.last(torch.cat([skipped, self.lower(skipped)], 1))


def unet():
    return nn.Sequential(Level(3, width, depth), nn.Conv2d(width, CLASSES, 1))


def depthwise():
    stack, channels = [*normalised_conv(3, width, 3, 2), nn.ReLU6(True)], width
    for block in range(2 * depth):
        filters = width * 2 ** ((block + 1) // 2)
        stack += [*normalised_conv(channels, channels, 3, 1 + block % 2, channels), nn.ReLU6(True)]
        stack += [*normalised_conv(channels, filters, 1), nn.ReLU6(True)]
        channels = filters
    return nn.Sequential(*stack, *pooled_classes(channels))


def embedding():
    stack = [nn.Embedding(vocabulary, width), MeanOverTokens()]
    for layer in range(depth):
        stack += [nn.Linear(2 * width if layer else width, 2 * width), nn.ReLU(True)]
    return nn.Sequential(*stack, nn.Linear(2 * width, CLASSES))


BUILDERS = {"gru": Gru, **{f.__name__: f for f in (transformer, resnet, unet, depthwise, embedding)}}
takes_images = kind in ("resnet", "unet", "depthwise")


def random_batch(layout):
    if vocabulary:
        x = torch.randint(vocabulary, (batch_size, length))
    elif takes_images:
        x = torch.rand(batch_size, 3, length, length).contiguous(memory_format=layout)
    else:
        x = torch.rand(batch_size, length, FEATURES)
    if kind == "transformer":
        return x, torch.randint(vocabulary, (batch_size * length,))
    return x, torch.randint(CLASSES, (batch_size, length, length) if kind == "unet" else (batch_size,))


def time_passes(run, batches, duration):
    """Gives the time at which the first few passes had ended, and the mean of those after a warm-up."""
    ends, warm = [], None
    while warm is None or ends[-1] - ends[warm] <= duration:
        run(*batches[len(ends) % BATCHES])
        ends.append(time.perf_counter())
        is_warm = len(ends) >= FIRST_STEPS and ends[-1] - ends[FIRST_STEPS - 1] >= duration / 3
        if warm is None and is_warm:
            warm = len(ends) - 1
    return ends[FIRST_STEPS - 1], (ends[-1] - ends[warm]) / (len(ends) - 1 - warm)


def measure(layout):
    batches = [random_batch(layout) for _ in range(BATCHES)]
    started = time.perf_counter()
    model = BUILDERS[kind]().to(memory_format=layout)
    built = time.perf_counter()
    optimizer = torch.optim.Adam(model.parameters())

    def loss_of(x, y):
        logits = model(x)
        return F.cross_entropy(logits.flatten(0, 1) if kind == "transformer" else logits, y)

    def train(x, y):
        optimizer.zero_grad()
        loss_of(x, y).backward()
        optimizer.step()

    first_end, step = time_passes(train, batches, seconds)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    _, fused_step = time_passes(train, batches, seconds / 2)
    model.eval()
    with torch.inference_mode():
        _, validation = time_passes(loss_of, batches, seconds / 3)
        _, prediction = time_passes(lambda x, _: model(x), batches, seconds / 3)
    first = {"build": built - started, "firstSteps": first_end - built}
    return first, {"step": step, "fusedStep": fused_step, "validation": validation, "prediction": prediction}


# For images, the faster of the two memory layouts counts. Only the first has a cold start.
layouts = [torch.channels_last, torch.contiguous_format] if takes_images else [torch.preserve_format]
results = [measure(layout) for layout in layouts]
steady = {phase: min(each[phase] for _, each in results) for phase in results[0][1]}
print(json.dumps({phase: 1000 * value for phase, value in {**results[0][0], **steady}.items()}))
