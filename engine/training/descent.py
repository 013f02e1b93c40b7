"""Gradient descent in torch: one epoch of a stage."""

import math
import time
from collections import defaultdict

import numpy as np
import torch

from topotext.engine.errors import is_out_of_memory
from topotext.engine.training.reporter import Reporter
from topotext.engine.training.stage import Stage, Validation


def seed_epoch(seed: int, stage: int, epoch: int) -> None:
    """Randomness follows from the place in the training alone, so a resumed run needs no generator state."""
    torch.manual_seed(int(np.random.SeedSequence([seed, stage, epoch]).generate_state(1)[0]))


def train_epoch(stage: Stage, epoch: int, rates: list[float], reporter: Reporter) -> dict[str, float]:
    """The mean of each part of the loss. `rates` are the learning rates before any decay."""
    count = math.ceil(stage.size / stage.batch_size)
    batches = stage.batches() if stage.batches else np.array_split(torch.randperm(stage.size).numpy(), count)
    totals: dict[str, float] = defaultdict(float)
    began = time.perf_counter()
    stage.module.train()
    for done, batch in enumerate(batches):
        reporter.check_stop()
        if time.perf_counter() - began > 3:
            reporter.progress(f"epoch {epoch + 1}", done, len(batches), "batches")
        if stage.decay:
            past, step = (epoch + done / len(batches)) / stage.epochs, 1 / len(batches) / stage.epochs
            factor = (
                (past + step) / (stage.warm_up + step) if past < stage.warm_up else (1 - past) / (1 - stage.warm_up)
            )
            for group, rate in zip(stage.optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
        while (parts := _gradients(stage, batch)) is None:
            reporter.notice("memory", "The device ran out of memory, so each batch now goes through in micro-batches.")
        if stage.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(stage.module.parameters(), stage.max_gradient_norm)
        stage.optimizer.step()
        for name, part in parts.items():
            totals[name] += part * len(batch) / stage.size
        if not math.isfinite(sum(totals.values())):
            break
    stage.module.eval()
    return dict(totals)


@torch.no_grad()
def validate(stage: Stage) -> Validation:
    return stage.validate() if stage.validate else Validation()


def _gradients(stage: Stage, batch: np.ndarray) -> dict[str, float] | None:
    """Leave them on the weights, and give the loss's parts. None means that it should be tried again."""
    stage.optimizer.zero_grad()
    try:
        parts = stage.step(batch)
        torch.stack(list(parts.values())).sum().backward()
    except RuntimeError as error:
        if is_out_of_memory(error) and stage.halve_microbatch():
            return None
        raise
    return {name: part.item() for name, part in parts.items()}
