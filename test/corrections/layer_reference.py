"""Evaluates the tests' PyTorch expressions. The helpers take TensorFlow.js's layouts."""
import json
import sys

import torch
import torch.nn.functional as F

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)


def first(x):
    return x.movedim(-1, 1)


def last(x):
    return x.movedim(1, -1)


def filters(kernel):
    return kernel.movedim((-1, -2), (0, 1))


def conv(x, kernel, bias=None, **options):
    return last(getattr(F, f"conv{x.dim() - 2}d")(first(x), filters(kernel), bias, **options))


def conv_transpose(x, kernel, bias, **options):
    return last(getattr(F, f"conv_transpose{x.dim() - 2}d")(first(x), filters(kernel), bias, **options))


def depthwise(x, kernel, **options):
    return conv(x, kernel.flatten(2)[:, :, None], groups=x.shape[-1], **options)


def recur(x, kernel, recurrent, bias):
    units, width = recurrent.shape
    layer = (torch.nn.RNN if width == units else torch.nn.LSTM)(x.shape[-1], units, batch_first=True)
    layer.load_state_dict(
        {"weight_ih_l0": kernel.T, "weight_hh_l0": recurrent.T, "bias_ih_l0": bias, "bias_hh_l0": 0 * bias}
    )
    return layer(x)[0]


def descend(start, gradients, name, **options):
    """Where an optimizer takes a weight, given its gradient at each step."""
    weight = start.clone()
    optimizer = getattr(torch.optim, name)([weight], **options)
    for gradient in gradients:
        weight.grad = gradient
        optimizer.step()
    return weight


def tensors(plain):
    return [torch.tensor(each["values"], dtype=torch.float64).reshape(each["shape"]) for each in plain]


results = []
with open(sys.argv[1]) as jobs:
    for job in json.load(jobs):
        names = {**globals(), **dict(zip("xy", tensors(job["inputs"]))), "w": tensors(job.get("weights", []))}
        result = eval(job["torch"], names)
        results.append({"shape": list(result.shape), "values": result.flatten().tolist()})
print(json.dumps(results))
