"""Gymnasium environments for gym_test.cpp, as `gym:gym_samples:Sample-v0`."""

from __future__ import annotations

import ctypes
import os
import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

# 32 x 48: the left half is (200, 100, 0), and every other row of the right half is 100 in all three.
PICTURE = np.zeros((32, 48, 3), np.uint8)
PICTURE[:, :24] = (200, 100, 0)
PICTURE[::2, 24:] = 100
IMAGE = spaces.Box(0, 255, PICTURE.shape, np.uint8)

OBSERVATIONS: dict[str, tuple[spaces.Space[Any], Any]] = {
    "vector": (spaces.Box(-9, 9, (2,)), np.array([1, 2], np.float32)),
    "image": (IMAGE, PICTURE),
    "channels_first": (spaces.Box(0, 1, (3, 32, 48)), np.moveaxis(PICTURE, -1, 0).astype(np.float32) / 255),
    "grey": (spaces.Box(0, 255, (32, 48), np.uint8), PICTURE[..., 0]),
    "mixed": (
        spaces.Dict(
            a=spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(-9, 9, (2, 2), np.float64)]),
            b=IMAGE,
            c=spaces.MultiBinary(2),
        ),
        {"c": np.array([1, 0], np.int8), "b": PICTURE, "a": (6, np.array([[1.0, 2], [3, 4]]))},
    ),
    "text": (spaces.Dict(mission=spaces.Text(5)), None),
    "two_images": (spaces.Dict(left=IMAGE, right=IMAGE), None),
    "stack": (spaces.Box(0, 255, (4, 84, 84), np.uint8), None),
}
ACTIONS: dict[str, spaces.Space[Any]] = {
    "box": spaces.Box(np.array([[0], [-10]], np.float32), np.array([[4], [30]], np.float32)),
    "discrete": spaces.Discrete(3, start=7),
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "several": spaces.MultiDiscrete([2, 2]),
}


def sleep_for_ever() -> None:
    time.sleep(1000)


class Sample(gymnasium.Env[Any, Any]):
    """Pays the sum of its action, and does what `fate` says on its third step."""

    def __init__(self, sees: str = "vector", takes: str = "box", fate: str = "", mark: str = "") -> None:
        self.observation_space, self.observation = OBSERVATIONS[sees]
        self.action_space = ACTIONS[takes]
        self.fate = fate
        self.time = 0
        if mark:
            helper = os.posix_spawnp("sleep", ["sleep", "100"], os.environ)
            with open(mark, "w") as file:
                print(os.getpid(), helper, file=file)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.time = 0
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        assert self.action_space.contains(action)
        self.time += 1
        fate = self.fate if self.time == 3 else ""
        if fate == "print":
            print("a stray line from Python")
            os.write(1, b"a stray line from C\n")
        elif fate == "raise":
            raise RuntimeError("the wheel came off")
        elif fate == "exit":
            os._exit(7)
        elif fate == "crash":
            ctypes.string_at(0)
        elif fate == "hang":
            sleep_for_ever()
        return self.observation, float(np.sum(action)), fate == "terminate", fate == "truncate", {}


class Painter(Sample):
    """Renders brightnesses from 0 to 1, against Gymnasium's rule."""

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__()
        self.metadata = {"render_modes": ["rgb_array"]}

    def render(self) -> Any:
        return PICTURE / 255


gymnasium.register("Painter-v0", f"{__name__}:Painter", max_episode_steps=5, disable_env_checker=True)
gymnasium.register("Sample-v0", f"{__name__}:Sample", max_episode_steps=5, disable_env_checker=True)
gymnasium.register("Endless-v0", f"{__name__}:Sample", disable_env_checker=True)
