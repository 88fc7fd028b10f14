"""Liger's generalised Jensen-Shannon divergence, of log-probabilities."""

from __future__ import annotations

import math
from typing import Any

import torch
from benchmarks.real_bugs.ops import IGNORED, ROWS, VOCABULARY, labels
from liger_kernel.ops.jsd import LigerJSDFunction
from torch import Tensor

from kernelsuites import Draw, kernel_test


def kernel(student: Tensor, teacher: Tensor, targets: Tensor | None, beta: float) -> Any:
    return LigerJSDFunction.apply(student, teacher, targets, beta, IGNORED)


def reference(student: Tensor, teacher: Tensor, targets: Tensor | None, beta: float) -> Tensor:
    log_q, log_p = student.float(), teacher.float()
    if beta == 0:
        terms = log_p.exp() * (log_p - log_q)
    elif beta == 1:
        terms = log_q.exp() * (log_q - log_p)
    else:
        log_m = torch.logaddexp(log_p + math.log(beta), log_q + math.log(1 - beta))
        terms = beta * log_p.exp() * (log_p - log_m) + (1 - beta) * log_q.exp() * (log_q - log_m)
    counted = terms if targets is None else terms[targets != IGNORED]
    return (counted.sum() / max(1, len(counted))).to(student.dtype)


def inputs(draw: Draw) -> dict[str, Any]:
    rows, vocabulary = draw.size("rows", max=ROWS), draw.size("vocabulary", min=2, max=VOCABULARY)
    return {
        "student": draw.tensor(rows, vocabulary).log_softmax(-1),
        "teacher": draw.tensor(rows, vocabulary).log_softmax(-1),
        "targets": labels(draw, rows, vocabulary) if draw.choice("masked", [False, True]) else None,
        "beta": draw.choice("beta", [0.5, 0.1, 0.0, 1.0]),
    }


test_jsd = kernel_test(kernel, reference, inputs, grad=["student"])
