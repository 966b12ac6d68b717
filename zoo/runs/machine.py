"""How a run uses the hardware. None of it changes the experiment, and the result records it."""

import ctypes
import os
import platform
import shutil
from dataclasses import dataclass
from typing import Any, Literal

import torch

from zoo.errors import ZooError
from zoo.runs.options import MOST_THREADS, Options

_ROWS_THAT_REPAY_COMPILING = 1_500_000  # in all the batches of a run


@dataclass(frozen=True)
class Machine:
    device: str
    precision: Literal["bf16-mixed", "32-true"]
    compiled: bool
    threads: int
    captured: bool = False  # in CUDA graphs

    @classmethod
    def choose(cls, options: Options, rows: int) -> Machine:
        accelerator, precision = options.trainer.accelerator, options.trainer.precision
        cuda = accelerator != "cpu" and torch.cuda.is_available()
        if accelerator in ("gpu", "cuda") and not cuda:
            raise ZooError(f"trainer.accelerator={accelerator}, but torch finds no CUDA device. Use cpu or auto.")
        bf16 = has_bf16(cuda) if precision == "auto" else precision == "bf16-mixed"
        pays = rows >= _ROWS_THAT_REPAY_COMPILING and shutil.which(os.environ.get("CXX", "c++")) is not None
        return cls(
            device="cuda" if cuda else "cpu",
            precision="bf16-mixed" if bf16 else "32-true",
            compiled=pays if options.compile == "auto" else options.compile,
            threads=options.threads or min(torch.get_num_threads(), MOST_THREADS),
            captured=cuda and options.cuda_graphs,
        )

    @property
    def processor(self) -> str:
        if self.device == "cuda":
            return torch.cuda.get_device_name()
        return torch.cpu.get_capabilities().get("cpu_name") or platform.machine()

    def tune_process(self) -> None:
        torch.set_num_threads(self.threads)
        torch.backends.cudnn.deterministic = True  # so that a resumed run repeats an unbroken one
        if platform.libc_ver()[0] == "glibc":
            # Keep freed batches in the heap: faulting their pages in again costs up to a third of an update.
            trim_threshold, mmap_threshold = -1, -3
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(trim_threshold, -1)  # never
            mallopt(mmap_threshold, 2**30)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, self.precision == "bf16-mixed", cache_enabled=False)

    def plain(self) -> dict[str, Any]:
        return vars(self) | {"processor": self.processor, "system": platform.system()}


def has_bf16(cuda: bool) -> bool:
    """Natively: emulated bf16 is slower than fp32."""
    if cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
