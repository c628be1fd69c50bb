"""Trains one small model twice, with torch.nn.Linear in BF16 and with fp8check's Linear.

The task is to predict the next byte of Python's own argparse.py from the eight before it.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

from fp8check.ops import Linear

CONTEXT = 8
REPORTS = 10


def train(linear: type[nn.Linear], device: str, steps: int, width: int) -> list[float]:
    """The mean loss over each tenth of the run."""
    torch.manual_seed(0)
    text = torch.tensor(list(Path(argparse.__file__).read_bytes()), device=device)
    windows = text.unfold(0, CONTEXT + 1, 1)
    model = nn.Sequential(
        nn.Embedding(256, width // 4),
        nn.Flatten(),
        linear(CONTEXT * width // 4, 4 * width),
        nn.GELU(),
        linear(4 * width, width),
        nn.GELU(),
        linear(width, 256),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)

    losses = []
    for _ in range(steps):
        batch = windows[torch.randint(len(windows), (4 * width,))]
        with torch.autocast(device, torch.bfloat16):
            loss = nn.functional.cross_entropy(model(batch[:, :-1]), batch[:, -1])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return [part.mean().item() for part in torch.stack(losses).chunk(REPORTS)]


if __name__ == "__main__":
    # On a CPU the reference does the arithmetic, which is exact but slow.
    settings = ("cuda", 400, 256) if torch.cuda.is_available() else ("cpu", 40, 32)
    print(f"on {settings[0]}\n{'step':>6}{'BF16':>9}{'FP8':>9}")
    runs = zip(train(nn.Linear, *settings), train(Linear, *settings), strict=True)
    for report, (bf16, fp8) in enumerate(runs, 1):
        print(f"{report * settings[1] // REPORTS:>6}{bf16:>9.4f}{fp8:>9.4f}")
