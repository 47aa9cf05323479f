"""The radiograph network's loss. A label that is not known is NaN, and counts for nothing."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shoulderkit.networks.radiograph_design import ANGLE_UNIT, CELL, CONDITIONS, VIEWS

_WEIGHTS = torch.tensor([1.5, 1.5, 1.5, 0.7, 0.7, 0.7, 0.5, 0.4, 0.2, 0.5, 0.5])  # of POINTS
_HEAT = 0.8  # a target's standard deviation, in cells
# Each angle's line, as two of POINTS, and its weight: the critical shoulder, lateral acromial and beta angles.
_LINES, _ANGLE_WEIGHTS = torch.tensor([[1, 2], [3, 4], [9, 10]]), (0.2, 0.08, 0.08)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1)


def _angles(points: Tensor) -> Tensor:
    """In degrees, from the glenoid's line to each of _LINES."""
    lines = torch.cat([points[:, :1] - points[:, 1:2], points[:, _LINES[:, 1]] - points[:, _LINES[:, 0]]], dim=1)
    headings = torch.atan2(lines[..., 0], -lines[..., 1] + 1e-3).rad2deg()
    return headings[:, 1:] - headings[:, :1]


def _true_ap_loss(change: Tensor, log_error: Tensor, truth: Tensor) -> Tensor:
    """The standard error is fitted apart, so that the hard views keep their weight in the estimate."""
    error = change - truth.nan_to_num()
    likelihood = log_error + (error.detach().square() + 1e-3) * (-2 * log_error.clamp(min=-3)).exp() / 2
    return _mean(2 * functional.smooth_l1_loss(error, 0 * error, reduction="none") + 0.2 * likelihood, truth.isfinite())


def objective(network: nn.Module, batch: dict[str, Tensor]) -> Tensor:
    heat, masks, rest = network(batch["crop"])
    with torch.autocast(heat.device.type, enabled=False):
        cells = torch.arange(heat.shape[-1], device=heat.device)
        truth = (batch["points"].nan_to_num(-99) + 0.5) / CELL - 0.5
        known = ((truth > 0) & (truth < len(cells) - 1)).all(dim=2)
        weights = known * _WEIGHTS.to(heat.device)
        along = (-((cells - truth[..., None]) ** 2) / (2 * _HEAT**2)).softmax(dim=-1)
        probabilities = heat.flatten(2).log_softmax(dim=2).view_as(heat)
        loss = _mean(-(along[:, :, 0, None, :] * along[:, :, 1, :, None] * probabilities).sum(dim=(2, 3)), weights)
        predicted = torch.stack([probabilities.exp().sum(dim=axis) @ cells.float() for axis in (2, 3)], dim=-1)
        close = batch["close"][:, None] * known
        seen = close * (batch["obstacles"][..., 0] < 0.5)
        loss += 1.5 * _mean(((predicted - truth).square().sum(dim=2) + 0.003).sqrt().clamp(max=3), weights * seen)
        errors = functional.smooth_l1_loss(_angles(predicted), _angles(truth), reduction="none").clamp(max=15)
        whole = seen[:, _LINES].prod(dim=2) * seen[:, :2].prod(dim=1, keepdim=True)
        loss += 1.5 * _mean(errors * errors.new_tensor(_ANGLE_WEIGHTS), whole)

        drawn = batch["masks"][:, 0, 0, 0] >= 0
        logits, shares = masks[drawn], batch["masks"][drawn]
        overlap, sizes = ((logits.sigmoid() * shares).sum(dim=(2, 3)), (logits.sigmoid() + shares).sum(dim=(2, 3)))
        entropy = functional.binary_cross_entropy_with_logits(logits, shares, reduction="none").mean(dim=(2, 3))
        loss += (2 - 4 * overlap / (sizes + 1) + 8 * entropy).sum() / max(overlap.numel(), 1)

        views, conditions, estimates, obstacles = rest.split(
            [len(VIEWS), len(CONDITIONS), 4, batch["obstacles"][0].numel()], dim=1
        )
        entropy = functional.binary_cross_entropy_with_logits(
            obstacles.view_as(batch["obstacles"]), batch["obstacles"], reduction="none"
        )
        loss += 8 * _mean(entropy, close[..., None])
        loss += _true_ap_loss(estimates[:, 2], estimates[:, 3], batch["true_ap_change"] / ANGLE_UNIT)
        loss += functional.cross_entropy(views, batch["view"], label_smoothing=0.01)
        present = batch["conditions"]
        entropy = functional.binary_cross_entropy_with_logits(conditions, present.nan_to_num(), reduction="none")
        loss += _mean(entropy, present.isfinite())
        loss += _mean((estimates[:, 0] - batch["rotation"].nan_to_num()).abs(), batch["rotation"].isfinite())
        # Squared, since most pictures are not stretched, and an absolute error settles on that median.
        return loss + 2 * _mean((estimates[:, 1] - batch["stretch"].nan_to_num()).square(), batch["stretch"].isfinite())
