"""Frames as matrices, and within one another."""

import numpy as np

from shoulderkit.anatomy.vectors import Frame

UNTURNED = Frame(np.zeros(3), np.eye(3))


def matrix_of(frame: Frame) -> np.ndarray:
    """The 4×4 matrix of `frame.world`."""
    return np.vstack([np.column_stack([*frame.axes, frame.origin]), [0, 0, 0, 1]])


def frame_of(matrix: np.ndarray) -> Frame:
    return Frame(matrix[:3, 3], matrix[:3, :3].T)


def to_world(frame: Frame, within: Frame) -> Frame:
    """A frame that is given in another's coordinates."""
    return Frame(within.world(frame.origin), frame.axes @ within.axes)


def to_local(frame: Frame, within: Frame) -> Frame:
    return Frame(within.local(frame.origin), frame.axes @ within.axes.T)
