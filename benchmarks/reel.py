"""The README's picture: the clips that `zoo add` made of some shipped agents, side by side.

python benchmarks/reel.py
"""

import subprocess

from common import RESULTS, ROOT
from imageio_ffmpeg import get_ffmpeg_exe

RUNS = (
    "curl-dmc_cheetah_run-fast-100000-seed0",
    "unreal-atari_pong-fast-1000000-seed0-a2c",
    "contrastive_dreamer-dmc_cheetah_run-fast-100000-seed0",
)
SIDE, SECONDS, RATE, COLOURS = 144, 5, 12, 64

if __name__ == "__main__":
    inputs = [word for run in RUNS for word in ("-t", str(SECONDS), "-i", RESULTS / run / "video.mp4")]
    tiles = [f"[{index}]fps={RATE},scale={SIDE}:{SIDE}:flags=area[tile{index}]" for index in range(len(RUNS))]
    row = "".join(f"[tile{index}]" for index in range(len(RUNS))) + f"hstack={len(RUNS)}:shortest=1,split[a][b]"
    graph = ";".join([*tiles, row, f"[a]palettegen={COLOURS}[palette]", "[b][palette]paletteuse=dither=none"])
    out = ROOT / "docs" / "agents.gif"
    subprocess.run([get_ffmpeg_exe(), "-y", "-v", "error", *inputs, "-filter_complex", graph, out], check=True)
