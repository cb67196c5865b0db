"""Reads cases from a JSON file, and prints each one's result and first two derivatives."""

import json
import sys

import torch
import torch.nn.functional as F


def weigh(x, phase):
    return (x.flatten() * torch.cos(phase + 2 * torch.arange(x.numel(), dtype=torch.float64))).sum()


def gradients(y, xs):
    if not y.requires_grad:
        return [torch.zeros_like(x) for x in xs]
    return torch.autograd.grad(y, xs, create_graph=True, materialize_grads=True)


def flat(tensors):
    return torch.cat([each.flatten() for each in tensors]).tolist()


def compute(case):
    xs = [torch.tensor(values).reshape(shape).requires_grad_() for values, shape in zip(case["inputs"], case["shapes"])]
    names = {"torch": torch, "F": F, "first": lambda x: x.movedim(-1, 1), "last": lambda x: x.movedim(1, -1)}
    y = eval(case["torch"], {**names, **dict(zip("abcde", xs))})
    first = gradients(weigh(y.sin(), 1), xs)
    second = gradients(sum(weigh(dx, 2) for dx in first), xs)
    return {"shape": list(y.shape), "values": flat([y]), "first": flat(first), "second": flat(second)}


with open(sys.argv[1], encoding="utf-8") as file:
    print(json.dumps({case["name"]: compute(case) for case in json.load(file)}))
