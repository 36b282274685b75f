"""A PyTorchWrapper whose module is built late, from a shape that is saved with its weights."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from io import BytesIO
from typing import Any

import torch
from thinc.api import (
    ArgsKwargs,
    Model,
    Optimizer,
    PyTorchShim,
    PyTorchWrapper_v3,
    torch2xp,
    xp2torch,
)
from thinc.util import get_torch_default_device
from torch import nn

from ..pickles import reduced


@cache
def _keep_forks_to_one_thread() -> None:
    """A child forked after a multi-threaded torch op hangs in its first one, unless it keeps to
    one thread. `nlp.pipe(n_process=2)` forks, and a transformer may run before our network does."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class ShapedShim(PyTorchShim):
    """Holds `module_class(**shape)`, or an empty module until the shape is known.

    `spacy.load` never calls `initialize`, so loading must be able to build the module.
    """

    __reduce__ = reduced

    def __new__(cls, *arguments: Any) -> "ShapedShim":
        # Every `spacy.blank()` imports this module, and unpickling skips `__init__`.
        _keep_forks_to_one_thread()
        return super().__new__(cls)

    def __init__(self, module_class: type[nn.Module], shape: dict[str, Any] | None = None):
        super().__init__(module_class(**shape) if shape else nn.Module())
        self.module_class = module_class
        self.shape = shape or {}

    @property
    def module(self) -> Any:
        if not self.shape:
            raise ValueError("The model has no weights yet. Call nlp.initialize(), or load one.")
        return self._model

    @cached_property
    def device(self) -> torch.device:
        # The stock property walks the module each time.
        return super().device

    def to_device(self, device_type: str, device_id: int) -> None:
        super().to_device(device_type, device_id)
        vars(self).pop("device", None)

    def predict(self, inputs: Any) -> Any:
        # The stock method switches every submodule's mode twice a call.
        if self._model.training:
            self._model.eval()
        with torch.no_grad():
            return self._model(*inputs.args)

    def begin_update(self, inputs: Any) -> Any:
        # The stock method searches every input for gradients, twice, and scales none of ours.
        if not self._model.training:
            self._model.train()

        def backprop(gradients: Any) -> ArgsKwargs:
            torch.autograd.backward(*gradients.args, **gradients.kwargs)
            return ArgsKwargs(tuple(getattr(each, "grad", None) for each in inputs.args), {})

        return self._model(*inputs.args), backprop

    def finish_update(self, optimizer: Optimizer) -> None:
        update_in_place(self, optimizer)

    @contextmanager
    def use_params(self, params: dict) -> Iterator[None]:
        # The optimizer keys averages by (id, name); the stock shim looks for strings.
        swapped = [
            (parameter, parameter.data, params[self.id, name])
            for name, parameter in self._model.named_parameters()
            if (self.id, name) in params
        ]
        for parameter, current, average in swapped:
            parameter.data = xp2torch(average, device=current.device).clone()
        try:
            yield
        finally:
            for parameter, current, _ in swapped:
                parameter.data = current

    def copy(self) -> "ShapedShim":
        # A deep copy would share this shim's id, and so its state in an optimizer.
        return ShapedShim(self.module_class).from_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        buffer = BytesIO()
        torch.save({"shape": self.shape, "state": self._model.state_dict()}, buffer)
        return buffer.getvalue()

    def from_bytes(self, bytes_data: bytes) -> "ShapedShim":
        device = get_torch_default_device()
        saved = torch.load(BytesIO(bytes_data), map_location="cpu", weights_only=True)
        self.shape = saved["shape"]
        with torch.random.fork_rng(devices=[]):
            self._model = self.module_class(**self.shape) if self.shape else nn.Module()
        self._model.load_state_dict(saved["state"])
        self._model.to(device)
        vars(self).pop("device", None)
        return self


def update_in_place(shim: PyTorchShim, optimizer: Optimizer) -> None:
    """Apply a shim's gradients, and leave none for its stock `finish_update`.

    That method wraps each parameter in a new tensor that keeps the last one alive. The chain
    fragments the heap, and memory grows with every step.
    """
    for name, parameter in shim._model.named_parameters():
        if parameter.grad is not None and not shim._grad_scaler.found_inf:
            arrays: Any = torch2xp(parameter.data), torch2xp(parameter.grad)
            updated, _ = optimizer((shim.id, name), *arrays)
            parameter.data.copy_(xp2torch(updated, device=parameter.device))
        parameter.grad = None


def stop_leaks(model: Model) -> None:
    """Have the stock shims in a model, such as a transformer's, update in place from now on."""
    for node in model.walk():
        for shim in node.shims:
            is_stock = type(shim).finish_update is PyTorchShim.finish_update
            if is_stock and isinstance(shim, PyTorchShim):
                shim.finish_update = partial(_finish_in_place, shim)  # type: ignore[method-assign]


def _finish_in_place(shim: PyTorchShim, optimizer: Optimizer) -> None:
    update_in_place(shim, optimizer)
    shim._grad_scaler.update()


def wrap(module_class: type[nn.Module], inputs: Callable, outputs: Callable) -> Model:
    model = PyTorchWrapper_v3(nn.Module(), convert_inputs=inputs, convert_outputs=outputs)
    model.shims[0] = ShapedShim(module_class)
    return model


def shim_of(model: Model) -> ShapedShim:
    shim = model.shims[0]
    assert isinstance(shim, ShapedShim)
    return shim


def build(model: Model, **shape: Any) -> Any:
    """Give a wrapper a new module. The shim is new too, so a live optimizer starts afresh."""
    model.shims[0] = ShapedShim(shim_of(model).module_class, shape)
    return shim_of(model).module
