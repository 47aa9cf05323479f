"""The radiograph network's recipe. The paper's YOLOv8 is AGPL: a site trains that itself, and gives us its export."""

from shoulderkit.networks.architecture import RadiographNetConfig
from shoulderkit.training.recipes import Recipe

_READER = RadiographNetConfig(stretch=True, extended=True)
RECIPES = {"compact": {"reader": Recipe(_READER, patch=_READER.size, batch=16, steps=2000, rate=1e-3)}}
