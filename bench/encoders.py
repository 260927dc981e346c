"""Times the models of bench/encoders.cpp in transformers: `build/bench/encoders cuda | python3 bench/encoders.py`.

Both sides get as many frames and threads, and both multiply in float32. Only ours resizes and uploads frames.
"""

import json
import sys
import time

import torch
import transformers
from pytorch import Work, milliseconds_of


def embedding(name: str, frames: int, device: str) -> Work:
    model = transformers.AutoModel.from_pretrained(name).to(device)
    if model.config.model_type == "xclip":
        clips = torch.randn(frames // 8, 8, 3, 224, 224, device=device)
        return lambda: model.get_video_features(clips)
    images = torch.randn(frames, 3, 112, 112, device=device)
    return lambda: model(images)


def time_model(name: str, frames: int, device: str) -> tuple[float, float]:
    """Milliseconds for one call, on the clock and on the processor."""
    work = embedding(name, frames, device)
    calls = 0

    def counted() -> None:
        nonlocal calls
        calls += 1
        with torch.autocast("cuda", enabled=False):
            work()

    work()
    start = time.process_time()
    milliseconds = milliseconds_of(counted, device == "cuda")
    return milliseconds, 1000 * (time.process_time() - start) / calls


def main() -> None:
    torch.set_grad_enabled(False)
    ours = [json.loads(line) for line in sys.stdin]  # All of them first, so that the two never run at once.
    print(f"transformers {transformers.__version__}, PyTorch {torch.__version__}")
    print("| Model | Frames | Ours, ms | Theirs, ms | Ours, processor ms | Theirs, processor ms |")
    print("|---|---|---|---|---|---|")
    for row in ours:
        torch.set_num_threads(row["threads"])
        clock, processor = time_model(row["model"], row["frames"], row["device"])
        times = f"{row['ms']:.0f} | {clock:.0f} | {row['processor_ms']:.0f} | {processor:.0f}"
        print(f"| {row['model']} | {row['frames']} | {times} |")


if __name__ == "__main__":
    main()
