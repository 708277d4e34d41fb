"""Which parts of an image stand out."""

import numpy as np
from PIL import Image

import aia_core
from aia._base.arrays import Array
from aia.images import saliency_maps
from aia.images.picture import LONG_SIDE, Picture
from aia.images.reading import ImageSource, read_image, read_with_shape


def spectral_residual(image: ImageSource) -> Array:
    """Map what is unusual in an image's spectrum (Hou and Zhang, CVPR 2007).

    With F the Fourier transform of the grey image at 64 pixels, and L = ln |F|, it is the blurred square of
    the inverse transform of F's phase under the amplitude exp(L - the 3 × 3 mean of L).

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
    rgb, shape = read_with_shape(image, LONG_SIDE)
    small = Image.fromarray(saliency_maps.spectral_residual(Picture(rgb).planes("grey")[0]))
    return _up_to_one(np.array(small.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)))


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
    return _up_to_one(aia_core.contrast_map(aia_core.color_planes(read_image(image), "lab")))


def _up_to_one(values: Array) -> Array:
    np.maximum(values, 0, out=values)
    return np.divide(values, values.max() or 1, out=values)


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
    rgb, shape = read_with_shape(image, LONG_SIDE)
    mask = Picture(rgb).roi()
    rows, columns = ((2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(shape, mask.shape, strict=False))
    return mask[:, columns][rows]
