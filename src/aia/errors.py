"""Errors that are the input's fault, not the program's."""


class InputError(ValueError):
    """A file or argument cannot be used; the message names it and the cause."""


class ImageError(InputError):
    """One image cannot be read."""

    def __init__(self, image: str, cause: str) -> None:
        super().__init__(image, cause)
        self.image, self.cause = image, cause

    def __str__(self) -> str:
        return f"{self.image}: {self.cause}"
