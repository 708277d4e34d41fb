"""Which parts of an image stand out."""

import numpy as np
from PIL import Image

import aia_core
from aia._base.arrays import Array
from aia.images import saliency_maps
from aia.images.picture import LONG_SIDE, Picture
from aia.images.reading import ImageSource, read_image, read_reduced


def spectral_residual(image: ImageSource) -> Array:
    """Map what is unusual in an image's spectrum (Hou and Zhang, CVPR 2007).

    With F the Fourier transform of the grey image at 64 pixels, and L = ``ln |F|``, it is the blurred square
    of the inverse transform of F's phase under the amplitude exp(L - the 3 × 3 mean of L).

    Parameters
    ----------
    image : path, bytes, PIL image or array

    Returns
    -------
    ndarray of float32, shape (height, width)
        For the upright image, from 0 to 1. Its highest value is 1, unless the image is constant.

    Examples
    --------
    >>> import numpy as np
    >>> from aia.saliency import spectral_residual
    >>> image = np.random.default_rng(0).integers(90, 100, (300, 400), np.uint8)
    >>> image[50:70, 200:220] = 255
    >>> salience = spectral_residual(image)
    >>> salience.shape, bool(salience[60, 210] > 0.5 > salience[250, 50])
    ((300, 400), True)
    """
    reduced = read_reduced(image, LONG_SIDE)
    grey = Picture(reduced.rgb).planes("grey")[0]
    small_map = Image.fromarray(saliency_maps.spectral_residual(grey))
    full_map = small_map.resize(reduced.full_size, Image.Resampling.BILINEAR)
    return _scaled_to_one(np.array(full_map))


def frequency_tuned(image: ImageSource) -> Array:
    """Map how far each pixel's colour lies from the image's mean (Achanta et al., CVPR 2009).

    It is `aia_core.contrast_map` of the L*a*b* planes, at the full size.

    Parameters
    ----------
    image : path, bytes, PIL image or array

    Returns
    -------
    ndarray of float32, shape (height, width)
        As `spectral_residual` gives it.

    Examples
    --------
    >>> import numpy as np
    >>> from aia.saliency import frequency_tuned
    >>> image = np.zeros((10, 100, 3), np.uint8)
    >>> image[:, :20, 0] = 255
    >>> [round(value, 2) for value in frequency_tuned(image)[5, [5, 90]].tolist()]
    [1.0, 0.25]
    """
    lab = aia_core.color_planes(read_image(image), "lab")
    return _scaled_to_one(aia_core.contrast_map(lab))


def _scaled_to_one(values: Array) -> Array:
    """Scale a map in place so that it runs from 0 to 1. A map of zeros stays as it is."""
    np.maximum(values, 0, out=values)
    highest = values.max()
    if highest:
        values /= highest
    return values


def salient_mask(image: ImageSource) -> Array:
    """Find the region of an image that stands out.

    Parameters
    ----------
    image : path, bytes, PIL image or array

    Returns
    -------
    ndarray of bool, shape (height, width)
        For the upright image. It is found at the working size, as the features see it, and then enlarged.
        A constant image has no salient pixel.

    Examples
    --------
    >>> import numpy as np
    >>> from aia import salient_mask
    >>> image = np.zeros((100, 100, 3), np.uint8)
    >>> image[40:60, 40:60, 0] = 255
    >>> mask = salient_mask(image)
    >>> bool(mask[50, 50]), bool(mask[5, 5])
    (True, False)
    """
    reduced = read_reduced(image, LONG_SIDE)
    mask = Picture(reduced.rgb).roi()
    rows = _nearest_pixels(mask.shape[0], reduced.full_size.height)
    columns = _nearest_pixels(mask.shape[1], reduced.full_size.width)
    return mask[:, columns][rows]


def _nearest_pixels(source: int, target: int) -> Array:
    """Return, for each of `target` pixels in a line, the one of `source` pixels under its centre."""
    return (2 * np.arange(target) + 1) * source // (2 * target)
