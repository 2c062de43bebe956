"""Cases for chapter 3, The Vision Transformer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn, randn
from torch.utils.flop_counter import FlopCounterMode

from vitbook.exercises.exercise import Exercise
from vitbook.models.vit import ViT
from vitbook.weights.loading import KERNEL, load_weights

Weights = dict[str, Tensor]


def _randomised(module: nn.Module) -> nn.Module:
    """No zeros or ones are left for a forgotten bias or gain to hide behind."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.5)
    return module.requires_grad_(False)


def _block_cases() -> Iterator[tuple[Any, ...]]:
    for b, n, dim in ((2, 5, 6), (3, 4, 7)):
        layers = (nn.LayerNorm(dim), nn.Conv1d(n, n, 1), nn.LayerNorm(dim), nn.Linear(dim, dim))
        yield randn(b, n, dim), *map(_randomised, layers)


def _run_branches(x: Tensor, *layers: nn.Module) -> Tensor:
    for branch in (nn.Sequential(*layers[:2]), nn.Sequential(*layers[2:])):
        x = branch(x).add(x)
    return x


def _built_parameters(
    image: int, patch: int, dim: int, depth: int, mlp: int, classes: int, skip: str = "?"
) -> int:
    with torch.device("meta"):
        model = ViT(
            image_size=image,
            patch_size=patch,
            num_classes=classes,
            dim=dim,
            depth=depth,
            heads=1,
            mlp_dim=mlp,
        )
    return sum(parameter.numel() for name, parameter in model.named_parameters() if skip not in f".{name}")


def _counted_macs(tokens: int, dim: int, mlp_dim: int, square_products: int = 2) -> int:
    x = torch.zeros(tokens, dim)
    with FlopCounterMode(display=False) as counter:
        q, k, v = F.linear(x, torch.zeros(3 * dim, dim)).chunk(3, dim=1)
        for _ in range(square_products):  # q k^T and A v cost the same
            torch.mm(q, k.T)
        nn.Sequential(nn.Linear(dim, dim), nn.Linear(dim, mlp_dim), nn.Linear(mlp_dim, dim))(v)
    return counter.get_total_flops() // 2


def _model(images: Tensor, weights: Weights, heads: int) -> ViT:
    dim, _, patch, _ = weights[KERNEL].shape
    return ViT(
        image_size=(images.shape[2], images.shape[3]),
        patch_size=patch,
        num_classes=len(weights["head.bias"]),
        dim=dim,
        depth=sum(name.endswith("qkv.bias") for name in weights),
        heads=heads,
        mlp_dim=len(weights["blocks.0.mlp.fc1.bias"]),
    )


def _checkpoint_cases() -> Iterator[tuple[Tensor, Weights, int]]:
    shapes = ((8, 20), 4, 18, 2, 2), ((10, 15), 5, 16, 3, 4), ((8, 20), 4, 12, 11, 3)
    for size, patch, dim, depth, heads in shapes:
        model = ViT(
            image_size=size, patch_size=patch, num_classes=7, dim=dim, depth=depth, heads=heads, mlp_dim=22
        )
        weights = dict(_randomised(model).state_dict())
        weights[KERNEL] = rearrange(weights[KERNEL], "d (p1 p2 c) -> d c p1 p2", p1=patch, p2=patch)
        yield randn(6, 3, *size), weights, heads
    # Once more with faint tokens, on which LayerNorm's eps shows.
    faint = {name: weights[name] / 1000 for name in weights if name.startswith(("patch", "cls", "pos"))}
    yield randn(6, 3, *size), weights | faint, heads


def _logits(images: Tensor, weights: Weights, heads: int, mistake: str = "") -> Tensor:
    model: Any = _model(images, weights, heads)
    load_weights(model, weights, model.patch_embed.grid)
    match mistake:
        case "kernel":
            model.patch_embed.proj.weight.data = weights[KERNEL].flatten(1)
        case "final norm":
            model.norm = nn.Identity()
        case "positions":
            model.pos_embed.data.zero_()
        case "eps":
            for layer in model.modules():
                if isinstance(layer, nn.LayerNorm):
                    layer.eps = 1e-5
        case "order":
            model.blocks = nn.Sequential(*(block for _, block in sorted(model.blocks.named_children())))
        case "scale":
            for block in model.blocks:
                for parameter in block.attn.qkv.parameters():
                    parameter.data[: len(parameter) // 3] /= heads**0.5
        case "split":
            for block in model.blocks:
                for parameter in block.attn.qkv.parameters():
                    parameter.data = rearrange(
                        parameter.data, "(h qkv d) ... -> (qkv h d) ...", qkv=3, h=heads
                    )
        case "pooling":
            return model.head(model.norm(model.blocks(model.embed(images))).mean(dim=1))
    return model(images)


EXERCISES = {
    "layer_norm": Exercise(
        cases=lambda: [
            (size * randn(2, 5, d) + size, randn(d), randn(d), 1e-3) for size, d in ((3, 7), (0.03, 4))
        ],
        oracle=lambda x, gain, bias, eps: F.layer_norm(x, gain.shape, gain, bias, eps),
        mistakes={
            "your variance divides by dim - 1: pass correction=0": lambda x, g, b, eps: (
                (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + eps).sqrt() * g + b
            ),
            "you normalised over the tokens, not over each token's channels": lambda x, g, b, eps: (
                F.layer_norm(x.mT, x.shape[1:2], eps=eps).mT * g + b
            ),
            "you left out the gain and the bias": lambda x, g, b, eps: F.layer_norm(x, g.shape, eps=eps),
            "you left out eps": lambda x, g, b, eps: F.layer_norm(x, g.shape, g, b, eps=0),
            "eps belongs inside the square root": lambda x, g, b, eps: (
                (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True, correction=0) + eps) * g + b
            ),
        },
        advice="Take the mean and the variance over the last axis, with keepdim=True.",
    ),
    "block_forward": Exercise(
        cases=_block_cases,
        oracle=_run_branches,
        mistakes={
            "both residual additions are missing": lambda x, n1, attn, n2, mlp: mlp(n2(attn(n1(x)))),
            "you normalise after each addition (post-norm), and ViT does so before each branch": (
                lambda x, n1, attn, n2, mlp: n2((y := n1(x + attn(x))) + mlp(y))
            ),
            "the second addition starts from the block's input, and loses the attention's result": (
                lambda x, n1, attn, n2, mlp: x + mlp(n2(x + attn(n1(x))))
            ),
            "you add to the normalised tokens, but the stream itself is never normalised": (
                lambda x, n1, attn, n2, mlp: (y := n2(n1(x) + attn(n1(x)))) + mlp(y)
            ),
            "the MLP reads the block's input, and should read the stream after attention": (
                lambda x, n1, attn, n2, mlp: x + attn(n1(x)) + mlp(n2(x))
            ),
        },
        advice="Follow the diagram: two branches, one after the other, each with its own norm.",
    ),
    "count_parameters": Exercise(
        cases=lambda: [(35, 5, 12, 2, 20, 11), (224, 16, 768, 12, 3072, 1000)],
        oracle=_built_parameters,
        mistakes={
            "you left out the biases of q, k and v": partial(_built_parameters, skip="qkv.bias"),
            "you left out the position table": partial(_built_parameters, skip="pos_embed"),
            "you left out the final LayerNorm, or both the class token and its position": partial(
                _built_parameters, skip=".norm."
            ),
            "you left out every LayerNorm": partial(_built_parameters, skip=".norm"),
            "you left out the attention's output projection": partial(_built_parameters, skip="attn.proj"),
            "you left out one vector of width dim, such as the class token or its position": partial(
                _built_parameters, skip="cls_token"
            ),
        },
        advice="A linear layer has (inputs + 1) * outputs parameters, and a LayerNorm 2 * dim.",
    ),
    "block_macs": Exercise(
        cases=lambda: [(5, 12, 20), (50, 64, 96)],
        oracle=_counted_macs,
        mistakes={
            "you counted FLOPs, two for each multiply-accumulate": lambda *sizes: 2 * _counted_macs(*sizes),
            "you left out the two products inside attention": partial(_counted_macs, square_products=0),
            "you counted only one of q k^T and A v": partial(_counted_macs, square_products=1),
            "you took mlp_dim to be 4 * dim": lambda n, d, m: _counted_macs(n, d, 4 * d),
            "you left out the output projection": lambda n, d, m: _counted_macs(n, d, m) - n * d * d,
        },
        advice="An (a, b) matrix times a (b, c) matrix costs a * b * c.",
    ),
    "vit_logits": Exercise(
        cases=_checkpoint_cases,
        oracle=_logits,
        mistakes={
            "you flattened the kernel as (c p1 p2) and the patches as (p1 p2 c)": partial(
                _logits, mistake="kernel"
            ),
            "you left out the final LayerNorm": partial(_logits, mistake="final norm"),
            "you did not add the positions": partial(_logits, mistake="positions"),
            "you averaged the tokens, and should read the class token": partial(_logits, mistake="pooling"),
            "you left LayerNorm's eps at its default, and it should be 1e-6": partial(_logits, mistake="eps"),
            "you sorted the blocks as text, which puts 10 before 2": partial(_logits, mistake="order"),
            "you scaled the scores by the token's width, not by the head's": partial(
                _logits, mistake="scale"
            ),
            "you split into heads before splitting into q, k and v": partial(_logits, mistake="split"),
            "you never split into heads": lambda images, weights, heads: _logits(images, weights, 1),
        },
        advice="Check how the heads are joined, the exact GELU, and that every weight and block is used.",
    ),
}
