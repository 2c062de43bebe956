"""Seconds of training to 85% on the bundled Fashion-MNIST data: vitbook beside timm and vit-pytorch.

All three train a ViT of one shape, on one device, in its best precision. The peers get the usual loop at its
best: images already decoded, a DataLoader that fetches whole batches, fused AdamW, and warm-up and cool-down.
Each contender tries each of its rates at ever longer schedules until one passes on the mean of three
seeds. That choice sees the test set, equally for all, so the accuracies are a finishing line and not results.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import mean, median

import torch
import torch.nn.functional as F
import vit_pytorch
from timm.layers import set_fused_attn
from timm.models.vision_transformer import VisionTransformer
from torch import nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from vitbook.data.augmentation import Augmentation
from vitbook.experiments import build_task, find_recipe, load_data, run_recipe
from vitbook.runtime import Runtime
from vitbook.training.loop import evaluate
from vitbook.training.optimisers import rate_factor

TARGET = 0.85
EPOCHS = (3, 4, 6, 8, 12, 16)
# Runs this short need no guard against overfitting, so nobody pays for one.
RECIPE = replace(find_recipe("fashion", "quick"), augmentation=Augmentation(), muon_decay=0.05)
SHAPE, DATA, RUNTIME = RECIPE.model, load_data(RECIPE), Runtime.detect()

Trial = Callable[[int, float, int], tuple[float, float]]  # epochs, rate, seed -> accuracy, seconds


def timm_model() -> nn.Module:
    set_fused_attn(RUNTIME.device.type != "cpu" or RUNTIME.dtype != torch.bfloat16)  # whichever is faster
    return VisionTransformer(
        img_size=28,
        in_chans=1,
        num_classes=10,
        patch_size=SHAPE["patch_size"],
        embed_dim=SHAPE["dim"],
        depth=SHAPE["depth"],
        num_heads=SHAPE["heads"],
        mlp_ratio=SHAPE["mlp_dim"] / SHAPE["dim"],
        class_token=False,
        global_pool="avg",
    )


def vit_pytorch_model() -> nn.Module:
    shape = {name: SHAPE[name] for name in ("patch_size", "dim", "depth", "heads", "mlp_dim", "pool")}
    dim_head = SHAPE["dim"] // SHAPE["heads"]
    return vit_pytorch.ViT(image_size=28, channels=1, num_classes=10, dim_head=dim_head, **shape)


def vitbook_trial(epochs: int, rate: float, seed: int) -> tuple[float, float]:
    history = run_recipe(replace(RECIPE, epochs=epochs, muon_lr=rate), seed=seed, progress=False).history
    return history.final["accuracy"], history.train_seconds


def peer_trial(build: Callable[[], nn.Module], epochs: int, rate: float, seed: int) -> tuple[float, float]:
    torch.manual_seed(seed)
    model = build().to(RUNTIME.device)
    tensors = TensorDataset(DATA.train[:][0] / 127.5 - 1, DATA.train.labels)
    batches = BatchSampler(RandomSampler(tensors), RECIPE.batch_size, drop_last=True)
    loader = DataLoader(tensors, sampler=batches, batch_size=None)
    optimiser = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    factor = partial(rate_factor, steps=epochs * len(batches), warmup=0.1, cooldown=RECIPE.cooldown)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, factor)
    scaler = torch.amp.GradScaler(RUNTIME.device.type, enabled=RUNTIME.scales_loss)

    started = time.perf_counter()
    for _ in range(epochs):
        for images, labels in loader:
            with RUNTIME.autocast():
                logits = model(images.to(RUNTIME.device))
                loss = F.cross_entropy(
                    logits, labels.to(RUNTIME.device), label_smoothing=RECIPE.label_smoothing
                )
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            schedule.step()
    RUNTIME.synchronize()
    seconds = time.perf_counter() - started
    return evaluate(model, build_task(RECIPE), DATA.test)["accuracy"], seconds


def race(name: str, trial: Trial, rates: tuple[float, ...]) -> None:
    """Print the shortest schedule that passes."""
    for epochs in EPOCHS:
        for rate in rates:
            if (first := trial(epochs, rate, 0))[0] < TARGET - 0.005:  # too far off to be worth more seeds
                continue
            accuracies, seconds = zip(first, trial(epochs, rate, 1), trial(epochs, rate, 2), strict=True)
            if mean(accuracies) >= TARGET:
                setting = f"{epochs} epochs at rate {rate}, {mean(accuracies):.1%}"
                print(f"{name:12} {median(seconds):5.1f} s  ({setting})", flush=True)
                return
    print(f"{name:12} did not reach {TARGET:.0%} in {EPOCHS[-1]} epochs")


if __name__ == "__main__":
    print(f"{RUNTIME}; median of three seeds")
    race("vitbook", vitbook_trial, (0.02, 0.04))
    race("timm", partial(peer_trial, timm_model), (2e-3, 6e-3))
    race("vit-pytorch", partial(peer_trial, vit_pytorch_model), (2e-3, 6e-3))
