"""A short name for the code that makes a score. Comments, docstrings and layout do not count."""

import ast
import hashlib
import inspect
import sys
from functools import cache
from pathlib import Path

import zoo
from zoo.envs import GymSpec
from zoo.methods import METHODS, method_class
from zoo.objectives import OBJECTIVES, objective_class
from zoo.runs.experiment import Experiment

_SCORING_CODE = (
    "batch.py", "seeding.py", "callbacks/evaluation.py",
    "data/**/*.py", "envs/**/*.py", "methods/**/*.py", "nn/**/*.py", "objectives/**/*.py",
)  # fmt: skip


def fingerprint(experiment: Experiment) -> str:
    """Of our code, and of the modules that define the user's own method, objectives and env."""
    package = Path(zoo.__file__).parent
    files = [path for pattern in _SCORING_CODE for path in sorted(package.glob(pattern))]
    modules = [objective_class(name).__module__ for name in experiment.objectives if name not in OBJECTIVES]
    if experiment.method not in METHODS:
        method = method_class(experiment.method)
        modules += [kind.__module__ for kind in (method, *getattr(method, "backbones", {}).values())]
    if isinstance(experiment.env, GymSpec):
        modules.append(experiment.env.defining_module())
    files += [Path(source) for name in modules if (source := inspect.getsourcefile(sys.modules[name]))]
    return hashlib.sha256("\0".join(_bare_code(path.read_bytes()) for path in files).encode()).hexdigest()[:12]


@cache
def _bare_code(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)
