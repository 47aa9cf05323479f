import torch
from torch.utils._python_dispatch import TorchDispatchMode

from shoulderkit.training import optimiser


class Types(TorchDispatchMode):
    seen = frozenset()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen |= {given.dtype for given in args if isinstance(given, torch.Tensor)}
        return function(*args, **(kwargs or {}))


def stepped(monkeypatch, native):
    """A kernel's change in one step, and whether that computed in bf16."""
    monkeypatch.setattr(optimiser, "has_bf16", lambda device: native)
    torch.manual_seed(0)
    network = torch.nn.Conv2d(4, 8, 3).to(memory_format=torch.channels_last)
    before, stepper = network.weight.detach().clone(), optimiser.Optimiser(network, 0)
    network(torch.randn(2, 4, 9, 9)).square().mean().backward()
    with Types() as types:
        stepper.step(0.01)
    return network.weight.detach() - before, torch.bfloat16 in types.seen


def test_a_processor_without_bf16_takes_the_same_step_without_emulating_it(monkeypatch):
    (rounded, used), (exact, emulated) = (stepped(monkeypatch, native) for native in (True, False))
    assert used and not emulated
    assert (exact - rounded).norm() < 0.05 * exact.norm()
