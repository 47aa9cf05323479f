"""The networks that our own replace, alone and in torch's fp32. The weights are random: only the time counts."""

from functools import partial

import torch
from monai.networks.nets import DynUNet, SwinUNETR

from benchmarks.speed.timing import figure, row, table, timed


@torch.inference_mode()
def run() -> dict[str, float]:
    """Seconds, by the task that each stands beside. Every window takes as long, so a few are timed and scaled."""
    nnunet = DynUNet(3, 1, 4, [3] * 6, [1, 2, 2, 2, 2, 2], [2] * 5, filters=(32, 64, 128, 256, 320, 320))
    swin, seconds = SwinUNETR(in_channels=1, out_channels=2, feature_size=48), {}
    table("baseline", "beside", "windows timed", "seconds, scaled to all windows")
    for name, network, tasks, windows, size, count in (
        ("nnU-Net", nnunet, ("segment", "stage"), 8, 128, 2),
        ("SwinUNETR-48", swin, ("deltoid",), 48, 64, 3),
    ):
        window = partial(network.eval(), torch.randn(1, 1, size, size, size))
        each = min(timed(window, 1).seconds for _ in range(count))  # the first also sets up
        seconds |= dict.fromkeys(tasks, windows * each)
        beside = ", ".join(f"`{task}`" for task in tasks)
        row(f"{windows} windows of {size}³ through {name}", beside, f"the best of {count}", figure(windows * each))
    return seconds
