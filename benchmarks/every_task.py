"""A `debug` run of one model on every DMControl task. It fails if any run does.

python benchmarks/every_task.py [MODEL]
"""

import argparse
import io
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stdout

from zoo.names import DMC_TASKS
from zoo.recipes import resolve
from zoo.runs.run import run
from zoo.train import compose


def passes(model: str, env: str) -> bool:
    start = time.perf_counter()
    try:
        with tempfile.TemporaryDirectory() as place, redirect_stdout(io.StringIO()):
            experiment, folder, options = resolve(
                compose([f"model={model}", f"env={env}", "recipe=debug", "threads=1", f"run_dir='{place}'"])
            )
            score = run(experiment, folder, options)["score"]
    except Exception:  # one fault must not hide the others
        print(f"{env} failed:", traceback.format_exc(), flush=True)
        return False
    print(f"{env:<36} scores {score:6.1f} in {time.perf_counter() - start:.0f} s", flush=True)
    return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="curl")
    model = parser.parse_args().model
    passed = [passes(model, env) for env in DMC_TASKS]
    print(f"{sum(passed)} of {len(passed)} pass.")
    sys.exit(not all(passed))
