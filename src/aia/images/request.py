"""What a caller asks of the readers of all formats."""

from typing import NamedTuple

from aia.images.finishing import Size, shrunk


class Request(NamedTuple):
    """`read_image` explains the fields."""

    side: int | None
    least_side: int | None
    max_pixels: int

    def size_for(self, full_size: tuple[int, int]) -> Size:
        return shrunk(full_size, self.side)

    def settles_for(self, side: int) -> bool:
        """Tell whether a long side is less than was asked for, but will do."""
        if self.side is None or self.least_side is None:
            return False
        return self.least_side <= side < self.side
