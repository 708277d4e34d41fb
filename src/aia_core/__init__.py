"""Fast primitives for image features: arrays in, arrays out, on the calling thread, without the GIL."""

from pathlib import Path

from aia_core._dispatch import cpu_level
from aia_core._version import __version__ as __version__
from aia_core.color import color_planes
from aia_core.distance import Gallery, nearest, pairwise
from aia_core.fisher import FisherEncoder
from aia_core.histogram import histogram, joint_histogram
from aia_core.jpeg import jpeg_eighth
from aia_core.local import cell_moments, contrast_map, root_sift
from aia_core.pooling import spatial_pyramid, vlad
from aia_core.quantize import Quantizer, centroid_sums, quantize
from aia_core.resize import resize
from aia_core.sift import dense_sift, phow, sift_at
from aia_core.tagprop import TagPropObjective

__all__ = [
    "FisherEncoder",
    "Gallery",
    "Quantizer",
    "TagPropObjective",
    "cell_moments",
    "centroid_sums",
    "color_planes",
    "contrast_map",
    "cpu_level",
    "dense_sift",
    "get_include",
    "histogram",
    "joint_histogram",
    "jpeg_eighth",
    "nearest",
    "pairwise",
    "phow",
    "quantize",
    "resize",
    "root_sift",
    "sift_at",
    "spatial_pyramid",
    "vlad",
]


def get_include() -> str:
    """Give the folder to put on Cython's include path, for ``cimport aia_core.distance`` and the rest.

    Returns
    -------
    str
        The folder that holds ``aia_core/*.pxd``. No C headers or libraries are needed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from aia_core import get_include
    >>> Path(get_include(), "aia_core", "distance.pxd").exists()
    True
    """
    return str(Path(__file__).parent.parent)
