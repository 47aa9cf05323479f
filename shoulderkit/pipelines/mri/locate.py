"""Finding and naming the shoulders in one MRI series.

The series is divided by its own local mean, which removes the scanner's scale and most of the coil's shading. The
`locator`, a U-Net at 2 mm, then names the humerus, scapula and clavicle of each side. The paper cropped with the manual
label instead.
"""

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.networks.encoding import space_to_depth
from shoulderkit.pipelines.bones.locate import Candidate, candidates_in, gap_between
from shoulderkit.pipelines.bones.plausibility import NoShoulder
from shoulderkit.pipelines.mri.checks import NO_SHOULDER
from shoulderkit.pipelines.mri.encoding import local_level, scale_mri
from shoulderkit.pipelines.mri.inference import MriPredictor
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.limits import Limits
from shoulderkit.runtime.models import Network

_LEAST_SCAPULA_ML, _LEAST_HUMERUS_ML = 10.0, 8.0
_JOINT_MM, _APART_MM = 14.0, 120.0


def locate_in_mri(
    image: Volume, network: Network, predict: MriPredictor, progress: Progress = silent
) -> list[Candidate]:
    design = network.architecture
    grid = Grid.covering(image.grid.corners(), design.spacing, 2, design.fold * design.stride)
    values = resample(image, grid)
    scaled = scale_mri(values, local_level(values, design.spacing))
    wanted = space_to_depth(scaled[None] > -1, design.fold).max(axis=0)
    candidates = candidates_in(scaled, wanted, grid, network, predict, progress, seen=values > 0)
    credible = [candidate for candidate in candidates if _is_credible(candidate, network.limits)]
    shoulders = sorted(credible, key=lambda shoulder: -shoulder.of("scapula")[0].millilitres)
    if not shoulders or (len(shoulders) == 2 and are_one_joint(*shoulders)):
        raise NoShoulder(NO_SHOULDER)
    # Within a coil's view a humerus is one piece.
    strays = [piece for shoulder in shoulders for piece in shoulder.of("humerus")[1:]]
    return [
        Candidate(shoulder.side, [piece for piece in shoulder.pieces if piece not in strays]) for shoulder in shoulders
    ]


def are_one_joint(first: Candidate, second: Candidate) -> bool:
    """Whether their heads lie too close for a person's two shoulders."""
    return gap_between(first.of("humerus")[0].points, second.of("humerus")[0].points) < _APART_MM


def _is_credible(candidate: Candidate, limits: Limits) -> bool:
    scapula, humerus = candidate.of("scapula"), candidate.of("humerus")
    return (
        bool(humerus)
        and sum(piece.millilitres for piece in scapula) > _LEAST_SCAPULA_ML
        and humerus[0].millilitres > _LEAST_HUMERUS_ML
        and scapula[0].confidence > limits["scapula_probability"]
        and humerus[0].confidence > limits["humerus_probability"]
        and gap_between(scapula[0].points, humerus[0].points) < _JOINT_MM
    )
