"""Which parts of an image stand out."""

import numpy as np

from aia._base.arrays import Array
from aia.images.picture import Picture
from aia.images.reading import ImageSource, read_image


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
    rgb = read_image(image)
    mask = Picture(rgb).roi()
    rows, columns = (
        (2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(rgb.shape, mask.shape, strict=False)
    )
    return mask[:, columns][rows]
