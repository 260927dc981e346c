"""Serves one Gymnasium environment to envs/gym/gym.cpp, which runs this file in a child process.

A message is two 32-bit words, its kind and its length, and then that many bytes. Messages have a socket to themselves,
so the environment may print what it likes.
"""

from __future__ import annotations

import ast
import contextlib
import enum
import faulthandler
import functools
import math
import os
import random
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

CHANNEL = socket.socket(fileno=3)
LAST_WORDS = 4  # A file for the stack of a crash or a hang.
HEADER = struct.Struct("=II")
SMALLEST_IMAGE = 16
LARGEST_STATE = 10_000
WRAP = "Register a wrapped version in a module of your own, and give --task gym:MODULE:ID."


class Kind(enum.IntEnum):
    RESET = 0  # An optional seed.
    STEP = 1  # The action.
    ANSWER = 2  # First the spec, then time steps.
    REFUSED = 3  # Text: this cannot be trained on.
    FAILED = 4  # Text: an exception.


class Refusal(Exception):
    pass


def send(kind: Kind, content: bytes) -> None:
    with contextlib.suppress(ConnectionError):  # The trainer has left, which the next read shows.
        CHANNEL.sendall(HEADER.pack(kind, len(content)) + content)


# One process runs for each environment, and none has a display.
for variable, value in {
    "OMP_NUM_THREADS": "1",
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}.items():
    os.environ.setdefault(variable, value)

try:
    import gymnasium
    import numpy as np
    from gymnasium import spaces
    from numpy.typing import NDArray
except ImportError as error:
    remedy = "Run `pip install gymnasium` there, or set BRICKS_PYTHON to an interpreter that has it."
    send(Kind.REFUSED, f"{sys.executable} says: {error}. {remedy}".encode())
    sys.exit()


def leaves(space: spaces.Space[Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], spaces.Space[Any]]]:
    """The spaces inside any Dicts and Tuples, each with the keys that lead to it."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


def part_at(observation: Any, path: tuple[Any, ...]) -> Any:
    return part_at(observation[path[0]], path[1:]) if path else observation


def describe(path: tuple[Any, ...]) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def channels_last(image: NDArray[Any]) -> NDArray[Any]:
    if image.ndim == 2:
        return image[..., None]
    return image if image.shape[-1] in (1, 3) else np.moveaxis(image, 0, -1)


def is_image(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) not in (2, 3):
        return False
    height, width, channels = channels_last(space.high).shape
    is_brightness = bool(np.all(space.low == 0) and (np.all(space.high == 1) or np.all(space.high == 255)))
    return is_brightness and channels in (1, 3) and min(height, width) >= SMALLEST_IMAGE


@functools.cache
def overlaps(old: int, new: int) -> NDArray[Any]:
    """[new, old]: the share of each new pixel that each old one covers."""
    edges = np.arange(new + 1)[:, None] * (old / new)
    covered: NDArray[Any] = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0) * (new / old)
    return covered.astype(np.float32)


def frame_bytes(image: Any, white: float, size: int) -> bytes:
    """u8 [size, size, 3], by averaging areas."""
    pixels = channels_last(np.asarray(image, np.float32))
    height, width, channels = pixels.shape
    if (height, width) != (size, size):
        rows = overlaps(height, size) @ pixels.reshape(height, -1)
        pixels = overlaps(width, size) @ rows.reshape(size, width, channels)
    if not np.isfinite(pixels).all():
        raise ValueError("the observed image holds a value that is not finite")
    levels = np.clip(np.rint(pixels * (255 / white)), 0, 255).astype(np.uint8)
    return np.broadcast_to(levels, (size, size, 3)).tobytes()


class Observer:
    """Splits observations into at most one image and one flat vector."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.images = [(path, part) for path, part in leaves(space) if is_image(part)]
        self.vectors = [(path, part) for path, part in leaves(space) if not is_image(part)]
        if len(self.images) > 1:
            names = " and ".join(describe(path) for path, _ in self.images)
            raise Refusal(f"An agent sees one image, but {names} are all images. {WRAP}")
        for path, part in self.vectors:
            if not isinstance(part, (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)):
                raise Refusal(f"Its {describe(path)} is a {type(part).__name__}, not an array of numbers. {WRAP}")
        self.state_size = sum(spaces.flatdim(part) for _, part in self.vectors)
        if self.state_size > LARGEST_STATE:
            raise Refusal(
                f"Its observation has {self.state_size} values outside any image, and the limit is {LARGEST_STATE}. "
                f"An image has 1 or 3 channels, and spans 0 to 1 or 0 to 255. {WRAP}"
            )

    def state_bytes(self, observation: Any) -> bytes:
        parts = [
            np.asarray(spaces.flatten(part, part_at(observation, path)), np.float32) for path, part in self.vectors
        ]
        state = b"".join(part.tobytes() for part in parts)
        if len(state) != 4 * self.state_size:
            raise ValueError(f"an observation has {len(state) // 4} values, but its space has {self.state_size}")
        return state


def action_map(space: spaces.Space[Any]) -> Callable[[NDArray[Any]], Any]:
    """From a one-hot vector, or values in [-1, 1], to a member of the space."""
    if isinstance(space, spaces.Discrete):
        return lambda action: int(space.start) + int(action.argmax())
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.low.dtype, np.floating):
        raise Refusal(f"Its actions are {space}, but an agent's are Discrete or a Box of floats. {WRAP}")
    if not space.is_bounded():
        raise Refusal(f"Its actions, {space}, need finite bounds. {WRAP}")
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    return lambda action: np.asarray(
        np.clip(low + (high - low) * (action.reshape(low.shape) + 1) / 2, low, high), space.dtype
    )


def parse_arguments(text: str) -> dict[str, Any]:
    try:
        call = ast.parse(f"make({text})", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError):
        raise Refusal(f"gym.arguments is {text!r}; give names and Python literals, as in g=9.81,map='8x8'.") from None


def seed_globals(seed: int) -> None:
    """For environments that draw from these, and not from their own generator."""
    random.seed(seed)
    np.random.seed(seed)


class World:
    def __init__(self, name: str, arguments: str, size: int, repeat: int, time_limit: int, fallback_limit: int) -> None:
        if size and "DISPLAY" not in os.environ:
            os.environ.setdefault("MUJOCO_GL", "egl")  # Gymnasium would otherwise try a window, and fail.

        def make(**extra: Any) -> gymnasium.Env[Any, Any]:
            seed_globals(0)  # Every copy builds the same world.
            limit = {"max_episode_steps": time_limit} if time_limit else {}
            return gymnasium.make(name, **{**parse_arguments(arguments), **limit, **extra})

        self.environment = make()
        self.observer = Observer(self.environment.observation_space)
        self.to_action = action_map(self.environment.action_space)
        if size and not self.observer.images:
            if "rgb_array" not in self.environment.metadata.get("render_modes", ()):
                raise Refusal("It observes no image and cannot render one; give --observation state, without --render.")
            self.environment.close()
            self.environment = make(render_mode="rgb_array")
        self.size, self.repeat = size, repeat
        self.own_limit = self.environment.spec and self.environment.spec.max_episode_steps
        self.limit = self.own_limit or fallback_limit
        self.time = 0

    def spec(self) -> bytes:
        actions = self.environment.action_space
        sizes = spaces.flatdim(actions), self.observer.state_size, math.ceil(self.limit / self.repeat)
        flags = isinstance(actions, spaces.Discrete), bool(self.observer.images), bool(self.own_limit)
        return struct.pack("=6i", *sizes, *flags)

    def reset(self, seed: int | None) -> bytes:
        if seed is not None:
            seed_globals(seed)
        self.time = 0
        return self.time_step(self.environment.reset(seed=seed)[0], 0, False, False)

    def step(self, action: NDArray[Any]) -> bytes:
        total = 0.0
        for _ in range(self.repeat):
            observation, reward, terminated, truncated, _ = self.environment.step(self.to_action(action))
            total += np.asarray(reward).item()
            self.time += 1
            is_last = terminated or truncated or self.time >= self.limit
            if is_last:
                break
        return self.time_step(observation, total, is_last, terminated)

    def time_step(self, observation: Any, reward: float, is_last: bool, is_terminal: bool) -> bytes:
        frame = b""
        if self.size and self.observer.images:
            path, space = self.observer.images[0]
            assert isinstance(space, spaces.Box)
            frame = frame_bytes(part_at(observation, path), float(space.high.flat[0]), self.size)
        elif self.size:
            picture = np.asarray(self.environment.render())
            if picture.ndim != 3 or not np.issubdtype(picture.dtype, np.integer):
                raise Refusal(f"Its render() gave {picture.dtype}{list(picture.shape)}; it must give uint8[H, W, 3].")
            frame = frame_bytes(picture[..., :3], 255, self.size)
        return (
            struct.pack("=dii", reward, bool(is_last), bool(is_terminal))
            + self.observer.state_bytes(observation)
            + frame
        )


def serve(world: World) -> None:
    requests = CHANNEL.makefile("rb")
    send(Kind.ANSWER, world.spec())
    while True:
        try:
            kind, length = HEADER.unpack(requests.read(HEADER.size))
            content = requests.read(length)
        except (struct.error, ConnectionError):
            return  # The trainer has left.
        if kind == Kind.RESET:
            send(Kind.ANSWER, world.reset(struct.unpack("=I", content)[0] if content else None))
        else:
            send(Kind.ANSWER, world.step(np.frombuffer(content, np.float32).astype(np.float64)))


def main() -> None:
    CHANNEL.set_inheritable(False)
    faulthandler.enable(LAST_WORDS)
    faulthandler.register(signal.SIGUSR2, LAST_WORDS, chain=True)
    # A scheduler signals every process of a job, and the trainer needs this one until its checkpoint is written.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)
    world = None
    try:
        name, arguments, *numbers = sys.argv[1:]
        world = World(name, arguments, *map(int, numbers))
        serve(world)
    except BaseException as error:  # noqa: BLE001 - whatever it is, the trainer reports it.
        is_clear = isinstance(error, (Refusal, gymnasium.error.Error))
        text = str(error) if is_clear else f"{type(error).__name__}: {error} (the traceback is above)"
        if not is_clear:
            traceback.print_exc()
        send(Kind.REFUSED if is_clear or world is None else Kind.FAILED, text.encode(errors="replace"))
    if world is not None:
        world.environment.close()


if __name__ == "__main__":
    main()
