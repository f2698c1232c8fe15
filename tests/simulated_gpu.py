"""A CUDA device made of CPU tensors, which refuses what a real one refuses.

A tensor is on it if its storage is marked. It then says so, mixes with no CPU tensor, and gives no
NumPy array. gsplat and Triton are replaced by their twins, and autocast does nothing. Only the
thread that enters it sees it.
"""

import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from ethosplat.carve import batched, fused
from ethosplat.render import cpu, cuda

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
WAITING = (aten.nonzero, aten._local_scalar_dense, aten.linalg_inv_ex)
MOVES = (Tensor.to, Tensor.cpu, Tensor.cuda)
FROM_DATA = (torch.tensor, torch.as_tensor, Tensor.new_tensor)


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return isinstance(tensor, Tensor) and hasattr(tensor.untyped_storage(), "on_gpu")


class Card(TorchDispatchMode):
    """Marks what comes of marked tensors. Counts kernels, waits for the GPU, and bytes."""

    def __init__(self):
        super().__init__()
        self.counts, self.bytes, self.peak = Counter(), 0, 0
        self.exempt = self.within_call = False

    def mark(self, results):
        for tensor in tree_leaves(results):
            if isinstance(tensor, Tensor) and not on_gpu(tensor):
                with torch._C.DisableTorchFunction():
                    storage = tensor.untyped_storage()
                storage.on_gpu = True
                self.allocate(storage.nbytes())
                weakref.finalize(storage, self.allocate, -storage.nbytes())
        return results

    def allocate(self, size):
        self.bytes += size
        self.peak = max(self.peak, self.bytes)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, Tensor)]
        if self.within_call and (not tensors or op is aten.lift_fresh.default):
            return self.mark(op(*args, **kwargs))  # PyTorch made it on its argument's device.
        if self.exempt or not any(map(on_gpu, tensors)):
            return op(*args, **kwargs)
        kind = op.overloadpacket
        if kind in INDEXING:  # Indices may lie on the CPU, but may not index what does.
            if not on_gpu(args[0]):
                raise RuntimeError(f"{op}: indices should be on the device of the indexed tensor")
            tensors = [args[0], *(own for own in args[2:3] if isinstance(own, Tensor))]
        strays = any(own.ndim and not on_gpu(own) for own in tensors)
        if strays and kind is not aten.copy_:
            raise RuntimeError(f"{op}: expected all tensors to be on the same device")
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"{op}: expected a 'cuda' device type for generator")
        self.counts.update(kernels=not op.is_view, waits=kind in WAITING)
        results = op(*args, **kwargs)
        return results if kind is aten.copy_ and not on_gpu(args[0]) else self.mark(results)

    @contextmanager
    def setting(self, flag, value=True):
        setattr(self, flag, value)
        try:
            yield
        finally:
            setattr(self, flag, False)


class Names(TorchFunctionMode):
    """Answers for the device in Python, where PyTorch would ask for the driver."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, marked = dict(kwargs or {}), bool(args) and on_gpu(args[0])
        if function in MOVES:
            return self.moved(function, args, kwargs)
        if marked:
            answers = {Tensor.device: CUDA, Tensor.is_cuda: True, Tensor.is_cpu: False}
            if function.__name__ == "__get__" and function.__self__ in answers:
                return answers[function.__self__]
            if function in (Tensor.numpy, Tensor.__array__):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            if function is Tensor.tolist:
                self.card.counts.update(waits=1)
            if function is Tensor.__deepcopy__:
                with self.card.setting("exempt"):
                    return self.card.mark(function(*args))
        asked = kwargs.get("device")
        if asked is not None and torch.device(asked).type == "cuda":
            kwargs["device"] = CPU
        elif not (marked and function is Tensor.new_tensor and asked is None):
            within = asked is None and any(map(on_gpu, tree_leaves(args)))
            with self.card.setting("within_call", within):
                return function(*args, **kwargs)
        made = function(*args, **kwargs)
        if function in FROM_DATA and not on_gpu(made):  # It may share the memory of an array.
            self.card.counts.update(waits=1)
            made = made.detach().clone().requires_grad_(made.requires_grad)
        return self.card.mark(made)

    def moved(self, function, args, kwargs):
        tensor, *rest = args
        wanted = {Tensor.cpu: False, Tensor.cuda: True}.get(function)
        if function is not Tensor.to:
            rest = []
        elif rest and isinstance(rest[0], Tensor):
            wanted, rest = on_gpu(rest[0]), [rest[0].dtype, *rest[1:]]
        elif rest and isinstance(rest[0], str | torch.device):
            wanted, rest[0] = torch.device(rest[0]).type == "cuda", CPU
        elif (device := kwargs.pop("device", None)) is not None:
            wanted = torch.device(device).type == "cuda"
        if wanted in (None, on_gpu(tensor)):
            return tensor.to(*rest, **kwargs)
        self.card.counts.update(waits=1)
        with self.card.setting("exempt"):
            copy = tensor.to(*rest, **kwargs).clone()
        return self.card.mark(copy) if wanted else copy


@contextmanager
def simulated_gpu():
    """Yield the `Card`, while ``cuda`` names it."""
    card, render = Card(), cpu.render

    def twin(kernel):
        def run(*arguments):
            tensors = [own for own in tree_leaves(arguments) if isinstance(own, Tensor)]
            assert all(map(on_gpu, tensors)), "a CUDA kernel was given a CPU tensor"
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                return card.mark(kernel(*arguments))

        return run

    driver = {
        "is_available": lambda: True,
        "is_bf16_supported": lambda including_emulation=True: False,
        "synchronize": lambda device=None: None,
        "get_device_name": lambda device=None: "simulated",
        "max_memory_allocated": lambda: card.peak,
        "reset_peak_memory_stats": lambda: setattr(card, "peak", card.bytes),
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **driver))
        stack.enter_context(
            patch.object(torch.accelerator, "current_accelerator", lambda **_: None)
        )
        stack.enter_context(patch.object(cuda, "render", twin(render)))
        stack.enter_context(patch.object(fused, "occupy", twin(batched.occupy)))
        stack.enter_context(card)
        stack.enter_context(Names(card))
        yield card
