"""The replay on disk, in pieces, so that a save costs in proportion to what is new."""

import uuid
import zlib
from compression import zstd
from pathlib import Path
from typing import Any

import safetensors.numpy

from zoo.data.replay import Replay
from zoo.errors import ZooError
from zoo.files import write_atomically

_PIECE_BYTES = 64 * 2**20  # bounds the memory that saving and loading add
_QUICK_AND_CHECKED: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class Archive:
    def __init__(self, replay: Replay, folder: Path) -> None:
        self._replay, self._folder = replay, folder
        self._pieces: list[dict[str, Any]] = []
        self._saved = 0

    def save(self) -> list[dict[str, Any]]:
        """Write the new rows. No piece is ever overwritten, so earlier checkpoints stay whole."""
        replay = self._replay
        self._folder.mkdir(parents=True, exist_ok=True)
        rows = max(1, _PIECE_BYTES // replay.row_bytes)
        for start in range(max(self._saved, replay.oldest), replay.written, rows):
            stop = min(start + rows, replay.written)
            name = f"replay-{start:09d}-{uuid.uuid4().hex[:8]}.zst"
            content = safetensors.numpy.save(replay.read(start, stop))
            write_atomically(self._folder / name, zstd.compress(content, options=_QUICK_AND_CHECKED))
            self._pieces.append({"file": name, "start": start, "stop": stop})
        self._saved = replay.written
        self._pieces = [piece for piece in self._pieces if piece["stop"] > replay.oldest]
        return list(self._pieces)

    def load(self, pieces: list[dict[str, Any]]) -> None:
        for piece in pieces:
            path = self._folder / piece["file"]
            codec = zlib if path.suffix == ".zlib" else zstd  # zlib up to format 2
            try:
                rows = safetensors.numpy.load(codec.decompress(path.read_bytes()))
            except (OSError, zstd.ZstdError, zlib.error) as error:
                raise ZooError(f"{path} is missing or damaged ({error}). Restore it, or use a new run_dir.") from error
            self._replay.restore(piece["start"], rows)
        self._pieces, self._saved = list(pieces), self._replay.written

    def rewrite_newest(self) -> None:
        """Have the next save write the newest row again, because it has changed."""
        self._saved = min(self._saved, self._replay.written - 1)

    def prune(self) -> None:
        """Delete the pieces that the latest save does not need. Call it once that save is safely written."""
        needed = {piece["file"] for piece in self._pieces}
        for path in self._folder.glob("replay-*"):
            if path.name not in needed:
                path.unlink()
