"""Errors that are the input's fault, not the program's."""


class InputError(ValueError):
    """A file or argument cannot be used. The message names it and the cause.

    Examples
    --------
    >>> import aia
    >>> try:
    ...     aia.Codebook(size=0).fit([[1], [2]])
    ... except aia.InputError as error:
    ...     print(error)
    size must be an integer from 1 up, got 0
    """


class ImageError(InputError):
    """One image cannot be read.

    Parameters
    ----------
    image : str
        The image's path. An image without one is named by its type, as in ``<bytes>``.
    cause : str
        What is wrong with it. Both parameters are also attributes.

    Examples
    --------
    >>> import aia
    >>> try:
    ...     aia.salient_mask(b"")
    ... except aia.ImageError as error:
    ...     print(error.cause)
    the file is empty
    """

    def __init__(self, image: str, cause: str) -> None:
        super().__init__(image, cause)
        self.image = image
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.image}: {self.cause}"
