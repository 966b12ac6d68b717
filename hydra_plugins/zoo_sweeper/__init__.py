"""Hydra takes a sweeper only from this package, and imports it for every program. So ours loads when it is used."""

from typing import Any

from hydra._internal.core_plugins import basic_sweeper
from hydra.core.override_parser.overrides_parser import OverridesParser


class Sweeper(basic_sweeper.BasicSweeper):
    """Hydra's grid, less the runs that are done."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.task_function, self.config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        from zoo.sweeps.sweep import sweep

        assert self.hydra_context is not None
        assert self.config is not None
        parser = OverridesParser.create(config_loader=self.hydra_context.config_loader)
        (grid,) = self.split_arguments(parser.parse_overrides([*self._parse_config(), *arguments]), None)
        sweep(grid, self.config, self.hydra_context, self.task_function)
