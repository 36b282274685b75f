"""A device that is not the CPU, for machines that have none.

Its tensors report `meta` and hold real data. As on a GPU they do not mix with the CPU's, nor turn
into arrays, and as on Apple's there is no float64. cupy and cuDNN are not stood in for.
"""

import sys
from contextlib import contextmanager

import thinc.util
import torch
from thinc.api import MPSOps, get_current_ops, set_current_ops
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from spacy_partial_ner.ml import devices

DEVICE, CPU, aten = torch.device("meta"), torch.device("cpu"), torch.ops.aten
MAY_MIX = (
    aten.copy_,
    aten._to_copy,
    aten.index,
    aten.index_put_,
    aten._has_compatible_shallow_copy_type,
)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("The device has no float64")
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        self.held = held
        return self

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        places = {isinstance(each, cls) for each in tensors if each.dim()}
        if len(places) > 1 and function.overloadpacket not in MAY_MIX:
            raise RuntimeError(f"{function} mixes tensors of the device and of the CPU")
        stays = (
            kwargs["device"] == DEVICE
            if kwargs.get("device")
            else isinstance(tensors[0], cls) or True in places
        )
        kwargs |= {"device": CPU} if "device" in kwargs else {}
        held, settings = tree_map(lambda x: x.held if isinstance(x, cls) else x, (args, kwargs))
        result = function(*held, **settings)
        if held and result is held[0] and function._schema.is_mutable:
            return args[0]
        return tree_map(lambda x: cls(x) if stays and isinstance(x, torch.Tensor) else x, result)


class Simulation(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if OnDevice in types or (kwargs or {}).get("device") == DEVICE:
            self.operations += 1
            return OnDevice.__torch_dispatch__(function, types, args, kwargs)
        return function(*args, **kwargs or {})


@contextmanager
def simulated_device(monkeypatch):
    """Within it, `--gpu-id 0` selects the simulated device."""
    before, real = get_current_ops(), (thinc.util.get_torch_default_device, thinc.util.require_gpu)
    stand_ins = (
        lambda: DEVICE if get_current_ops().name == "mps" else CPU,
        lambda gpu_id=0: set_current_ops(MPSOps()),
    )
    for name, module in list(sys.modules.items()):
        if name.startswith(("thinc", "spacy")):
            for function, stand_in in zip(real, stand_ins):
                if vars(module).get(function.__name__) is function:
                    monkeypatch.setattr(module, function.__name__, stand_in)
    monkeypatch.setattr(devices, "_obstacle", lambda gpu_id: None)
    try:
        with Simulation() as simulation:
            yield simulation
    finally:
        set_current_ops(before)
