"""ArthroPlan's workflow: plans start from the scan's bones and from ArthroStage's landmarks, as the user left them."""

from typing import Any

from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.tasks.stage import Staging
from shoulderkit.viewer.workflow import Workflow


class Planning(Workflow):
    task = "plan"

    def arguments(self, volume: Node) -> dict[str, Any]:
        return Staging(self.session).arguments(volume)
