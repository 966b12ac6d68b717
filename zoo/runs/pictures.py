"""A run's learning curve and video."""

import io
from contextlib import closing
from pathlib import Path
from typing import Any

import imageio.v2 as imageio
from matplotlib.figure import Figure

from zoo.data.episodes import Episode
from zoo.envs import EnvSpec, make_env
from zoo.files import write_atomically

_LEAST_VIDEO_SIZE = 240


def draw_curve(result: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    steps, scores = zip(*((point["steps"], point["score"]) for point in result["curve"]), strict=True)
    axes.plot(steps, scores, marker=".", label="evaluation during training")
    axes.plot(steps[-1:], scores[-1:], "o", color="C3", label=f"final agent, {len(result['returns'])} episodes")
    for style, published in zip(("--", ":"), result["published"], strict=False):
        axes.axhline(published["score"], color="grey", linestyle=style, label=published["source"])
    axes.set(
        title=f"{result['model']} on {result['env']} ({result['recipe']}, seed {result['seed']})",
        xlabel=result["protocol"]["step_unit"],
        ylabel="return",
        xlim=(0, None),
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, fontsize="x-small", frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, dpi=120)
    write_atomically(path, picture.getvalue())


def film(spec: EnvSpec, episode: Episode, path: Path, limit: int | None = None) -> None:
    """Play a scored episode's actions again in a simulator that draws for people."""
    with (
        closing(make_env(spec.for_video())) as env,
        imageio.get_writer(path, fps=spec.decisions_per_second, macro_block_size=2, ffmpeg_log_level="error") as video,
    ):
        env.reset(seed=episode.seed)
        for action in episode.actions[:limit]:
            _, _, terminated, truncated, _ = env.step(action)
            frame = env.render()
            zoom = (
                1 if min(frame.shape[:2]) >= _LEAST_VIDEO_SIZE else 2 * (_LEAST_VIDEO_SIZE // max(frame.shape) // 2 + 1)
            )
            video.append_data(frame.repeat(zoom, 0).repeat(zoom, 1))
            if terminated or truncated:
                break
