"""The fixtures of the tests of tensors, with a GPU. A PyTorch that is not built for CUDA gets the stand-in."""

import contextlib
import ctypes
import importlib.util
import os
from pathlib import Path


def load_stand_in():
    ctypes.CDLL(os.environ["TORCH_STAND_IN"], os.RTLD_GLOBAL)
    import torch

    @contextlib.contextmanager
    def use_stream(stream):
        before = torch.accelerator.current_stream()
        torch.accelerator.set_stream(stream)
        try:
            yield
        finally:
            torch.accelerator.set_stream(before)

    vars(torch.cuda).update(
        _lazy_init=lambda: None,
        is_available=lambda: True,
        is_initialized=lambda: True,
        is_current_stream_capturing=lambda: False,
        get_device_capability=lambda device: (9, 0),
        device_count=lambda: 1,
        current_device=lambda: 0,
        set_device=lambda device: None,
        synchronize=torch.accelerator.synchronize,
        current_stream=torch.accelerator.current_stream,
        stream=use_stream,
        Stream=torch.Stream,
        Event=torch.Event,
    )
    resize = torch.UntypedStorage.resize_
    torch.UntypedStorage.resize_ = lambda storage, size: (
        torch.ops.stand_in.resize_storage if storage.is_cuda else resize
    )(storage, size)


if not Path(importlib.util.find_spec("torch").origin).with_name("lib").joinpath("libtorch_cuda.so").exists():
    load_stand_in()

from tensors.conftest import *
