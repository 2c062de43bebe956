import pytest
import torch

from vitbook.runtime import Runtime, best_device, best_precision, choose_scale


@pytest.mark.parametrize(
    ("capability", "dtype", "scales_loss", "graph", "compiles"),
    [
        ((6, 1), torch.float32, False, True, False),
        ((7, 5), torch.float16, True, False, False),  # a T4
        ((9, 0), torch.bfloat16, False, True, True),  # an H100
    ],
)
def test_each_gpu_gets_what_it_really_has(monkeypatch, capability, dtype, scales_loss, graph, compiles):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr("vitbook.runtime.find_spec", lambda name: object())
    runtime = Runtime.detect()
    assert (runtime.dtype, runtime.scales_loss, runtime.uses_cuda_graph) == (dtype, scales_loss, graph)
    assert runtime.compiles(10_000) == compiles and not runtime.compiles(100)
    assert choose_scale() == "full"


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_uses_bfloat16_only_if_it_has_it(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert best_precision(torch.device("cpu")) == dtype


def test_apples_gpu_is_accepted(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    runtime = Runtime.detect("mps")
    assert (best_device().type, runtime.dtype, runtime.uses_cuda_graph) == ("mps", torch.float32, False)
    assert choose_scale() == "quick"


def test_a_named_scale_beats_the_variable(monkeypatch):
    monkeypatch.setenv("VITBOOK_SCALE", "reduced")
    assert (choose_scale(), choose_scale("full")) == ("reduced", "full")


@pytest.mark.parametrize("arguments", [("cuda:99",), ("tpu",), ("cpu", "float8")])
def test_nothing_falls_back_silently(arguments):
    with pytest.raises(ValueError, match=arguments[-1]):
        Runtime.detect(*arguments)
