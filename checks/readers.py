"""Trains and resumes a tiny run, then reads its folder with stock TensorBoard, NumPy and safetensors.

Usage: readers.py BRICKS
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

Series = dict[str, list[tuple[int, float]]]


def read_lines(run: Path) -> Series:
    series: Series = defaultdict(list)
    for text in (run / "metrics.jsonl").read_text().splitlines():
        line = json.loads(text, parse_constant=lambda word: sys.exit(f"{word} is not strict JSON"))
        step = line.pop("step")
        for key, value in line.items():
            series[key].append((step, value))
    return series


def check_events(run: Path, series: Series) -> None:
    events = EventAccumulator(str(run)).Reload()
    assert set(events.Tags()["scalars"]) == set(series)
    for key, points in series.items():
        found = [(event.step, event.value) for event in events.Scalars(key)]
        assert found == [(step, float(np.float32(value))) for step, value in points], key


def check_episodes(run: Path, series: Series) -> None:
    scores = []
    for path in sorted((run / "episodes").iterdir()):
        with np.load(path) as episode:
            assert episode["image"].shape == (51, 16, 16, 3) and episode["image"].dtype == np.uint8
            assert all(len(episode[key]) == 51 for key in episode)
            assert np.flatnonzero(episode["is_first"]).tolist() == [0]
            assert np.flatnonzero(episode["is_last"]).tolist() == [50]
            scores.append(episode["reward"].sum(dtype=np.float64))
    assert len(scores) == 4
    np.testing.assert_allclose(scores, [score for _, score in series["episode/score"]], rtol=1e-12)


def check_checkpoint(run: Path, series: Series) -> None:
    arrays = load_file(run / "checkpoint.safetensors")
    assert arrays["run/step"] == 4800
    assert arrays["updates"] == series["train/updates"][-1][1]
    weights = [array for key, array in arrays.items() if key.startswith("world/background/core/")]
    assert weights and all(np.isfinite(array).all() for array in weights)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        settings = "--preset smoke --task cartpole_balance --action_repeat 20 --train_ratio 4 --eval.every 2000"
        for words in (["train", *settings.split(), "--steps", "2400", "--out"], ["resume", "--steps", "4800"]):
            subprocess.run([sys.argv[1], *words, run], check=True)
        series = read_lines(run)
        for check in (check_events, check_episodes, check_checkpoint):
            check(run, series)
    print(f"TensorBoard, NumPy and safetensors agree with the {len(series)} series of metrics.jsonl.")


if __name__ == "__main__":
    main()
