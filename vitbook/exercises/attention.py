"""Cases for chapter 2, Attention."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, randn

from vitbook.exercises.exercise import Exercise, Function

Chunks = Iterable[tuple[Tensor, Tensor]]


def _lookup_by_rows(scores: Tensor, values: Tensor) -> Tensor:
    rows = scores.double().exp()
    return torch.stack([(row[:, None] * values).sum(0) / row.sum() for row in rows])


def _weights_from_kernel(q: Tensor, k: Tensor, scale: float | None = None) -> Tensor:
    """With the identity for values, the fused kernel returns its own weights."""
    identity = torch.eye(k.shape[-2]).expand(*k.shape[:-1], -1)
    return F.scaled_dot_product_attention(q, k, identity, scale=scale)


def _torch_attention(x: Tensor, w_qkv: Tensor, w_out: Tensor, heads: int) -> Tensor:
    layer = torch.nn.MultiheadAttention(x.shape[-1], heads, bias=False, batch_first=True)
    layer.load_state_dict({"in_proj_weight": w_qkv, "out_proj.weight": w_out})
    return layer(x, x, x)[0]


def _scaled_by_width(x: Tensor, w_qkv: Tensor, w_out: Tensor, heads: int) -> Tensor:
    w_q, w_k, w_v = w_qkv.chunk(3)
    return _torch_attention(x, torch.cat([w_q / heads**0.5, w_k, w_v]), w_out, heads)


def _all_at_once(q: Tensor, chunks: Chunks) -> Tensor:
    keys, values = map(torch.cat, zip(*chunks, strict=True))
    return F.scaled_dot_product_attention(q, keys, values)


def _stream(q: Tensor, chunks: Chunks, track_peak: bool) -> Tensor:
    """Streaming with no correction of the earlier sums."""
    total: Any = 0
    mass: Any = 0
    peak = torch.full((len(q), 1), -torch.inf if track_peak else 0.0)
    for k, v in chunks:
        scores = q @ k.T / q.shape[-1] ** 0.5
        peak = peak.maximum(scores.amax(-1, keepdim=True)) if track_peak else peak
        total, mass = total + (scores - peak).exp() @ v, mass + (scores - peak).exp().sum(-1, keepdim=True)
    return total / mass


def _read_once(function: Function, q: Tensor, chunks: Chunks) -> Tensor:
    return function(q, iter(chunks))


EXERCISES = {
    "soft_lookup": Exercise(
        cases=lambda: [(randn(3, 5), randn(5, 4)), (3 * randn(6, 2), randn(2, 7))],
        oracle=_lookup_by_rows,
        mistakes={
            "your softmax runs over queries, and should run over keys": lambda s, v: s.softmax(0) @ v,
            "you used the scores as weights, with no softmax": lambda s, v: s @ v,
            "you took only the best value, not a weighted mean of all": lambda s, v: v[s.argmax(1)],
        },
        advice="Each query's weights must be positive and sum to 1.",
    ),
    "scaled_weights": Exercise(
        cases=lambda: [(randn(2, 3, 8), randn(2, 5, 8)), (randn(2, 3, 4, 6), randn(2, 3, 7, 6))],
        oracle=_weights_from_kernel,
        mistakes={
            "you did not divide the scores by sqrt(d)": lambda q, k: _weights_from_kernel(q, k, 1.0),
            "you divided by d, not by its square root": lambda q, k: _weights_from_kernel(
                q, k, 1 / q.shape[-1]
            ),
            "your softmax runs over queries, and should run over keys": lambda q, k: (
                _weights_from_kernel(k, q).mT
            ),
            "you scaled after the softmax": lambda q, k: _weights_from_kernel(q, k, 1.0) / q.shape[-1] ** 0.5,
            "you returned the scores, before the softmax": lambda q, k: q @ k.mT / q.shape[-1] ** 0.5,
        },
        advice="d is the size of the last axis, and any number of axes may come before the last two.",
    ),
    "split_heads": Exercise(
        cases=lambda: [(randn(2, 5, 12), 3), (randn(3, 7, 8), 4)],
        oracle=lambda x, heads: torch.stack(x.chunk(heads, dim=2), dim=1),
        mistakes={
            "you reshaped without swapping axes, so heads divide the tokens, not the channels": lambda x, h: (
                x.reshape(len(x), h, x.shape[1], -1)
            ),
            "you dealt the channels out in turn, but a head takes neighbouring ones": lambda x, h: rearrange(
                x, "b n (d h) -> b h n d", h=h
            ),
            "the head axis is still behind the token axis": lambda x, h: x.unflatten(2, (h, -1)),
        },
        advice="Head 0 takes the first dim / heads channels of every token.",
    ),
    "multi_head_attention": Exercise(
        cases=lambda: [
            (randn(b, n, dim), randn(3 * dim, dim) / 3, randn(dim, dim) / 3, heads)
            for b, n, dim, heads in ((2, 5, 12, 3), (3, 7, 8, 4))
        ],
        oracle=_torch_attention,
        mistakes={
            "you scaled by the token's width, not by the head's": _scaled_by_width,
            "you left out the output projection": lambda x, w, o, h: _torch_attention(
                x, w, torch.eye(len(o)), h
            ),
            "w_out needs a transpose, as in nn.Linear": lambda x, w, o, h: _torch_attention(x, w, o.T, h),
            "you never split into heads": lambda x, w, o, h: _torch_attention(x, w, o, 1),
            "you split into heads before splitting into q, k and v": lambda x, w, o, h: _torch_attention(
                x, rearrange(w, "(h qkv d) c -> (qkv h d) c", qkv=3, h=h), o, h
            ),
        },
        advice="Check how you join the heads: the head axis must move behind the token axis first.",
    ),
    "streaming_attention": Exercise(
        cases=lambda: [
            (size * randn(3, 8), [(randn(n, 8), randn(n, 5)) for n in (4, 2, 6)]) for size in (1, 3, 150)
        ],
        oracle=_all_at_once,
        mistakes={
            "you took a softmax in each chunk and averaged the results": lambda q, chunks: torch.stack(
                [_all_at_once(q, [chunk]) for chunk in chunks]
            ).mean(0),
            "exp overflowed: subtract the largest score so far": lambda q, chunks: _stream(q, chunks, False),
            "you did not rescale the earlier sums when the largest score rose": lambda q, chunks: _stream(
                q, chunks, True
            ),
        },
        advice="Both running sums need the same correction, and the chunks can be read only once.",
        observe=_read_once,
    ),
}
