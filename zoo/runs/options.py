"""How to run an experiment, as the user asks for it."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from zoo.settings import Settings

MOST_THREADS = 8  # these networks are too small to use more


class TrainerOptions(Settings):
    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16-mixed", "32-true", 32] = "auto"


class Options(Settings):
    """Settings that may change between two starts of one run."""

    run_dir: Path | None = None
    trainer: TrainerOptions = TrainerOptions()
    compile: Literal["auto", True, False] = "auto"
    cuda_graphs: bool = True
    threads: PositiveInt | None = None
    save_every_seconds: NonNegativeFloat = 60.0
    log_every: PositiveInt = 1000  # steps
    video_decisions: NonNegativeInt = 1800  # 0 for no video
    dry_run: bool = False
