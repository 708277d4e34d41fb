"""The header of a JPEG XL codestream (ISO/IEC 18181-1), which the decoders do not give without the pixels."""

from dataclasses import dataclass, field
from typing import NamedTuple

from aia.images import colours
from aia.images.colours import CodePoints
from aia.images.finishing import Size
from aia.images.refusals import damaged

LONGEST_HEADER = 4096  # bytes; it is about twenty, unless channels have names
# These are the kinds of extra channel that matter here.
ALPHA = 0
SPOT_COLOUR = 2
BLACK = 4
SENSOR = 5
_ASPECT_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
_RGB = 0
_GREY = 1
_D65 = 1
_PRIMARIES = {1: colours.SRGB_PRIMARIES, 9: colours.BT2020, 11: colours.DISPLAY_P3}
_CURVES = colours.LINEAR, colours.SRGB_CURVE, colours.PQ, colours.HLG  # They have H.273's numbers.
_SRGB = CodePoints(colours.SRGB_PRIMARIES, colours.SRGB_CURVE)


class ExtraChannel(NamedTuple):
    kind: int
    is_premultiplied: bool = False


@dataclass
class Header:
    """The defaults are those of the standard."""

    size: Size
    is_animated: bool = False
    bits_per_sample: int = 8
    extra_channels: list[ExtraChannel] = field(default_factory=list)
    is_grey: bool = False
    code_points: CodePoints | None = _SRGB  # None if only a profile can describe the colours

    @property
    def alpha(self) -> ExtraChannel | None:
        return next((channel for channel in self.extra_channels if channel.kind == ALPHA), None)


class _Form(NamedTuple):
    """One way to write a number: an offset plus that many bits."""

    offset: int
    bits: int = 0


class _Bits:
    """Reads numbers from bytes, with the lowest bit first."""

    def __init__(self, content: bytes) -> None:
        self.rest = int.from_bytes(content, "little")
        self.remaining = 8 * len(content)

    def take(self, count: int) -> int:
        self.remaining -= count
        if self.remaining < 0:
            raise damaged("JXL", "its header does not end")
        self.rest, value = divmod(self.rest, 1 << count)
        return value

    def flag(self) -> bool:
        return bool(self.take(1))

    def number(self, *forms: _Form) -> int:
        """Read the standard's U32, whose first two bits choose one of four forms."""
        form = forms[self.take(2)]
        return form.offset + self.take(form.bits)

    def enumerated(self) -> int:
        return self.number(_Form(0), _Form(1), _Form(2, 4), _Form(18, 6))


def read_header(codestream: bytes) -> Header:
    """Read the header from the start of a codestream. A field that is not needed is read and dropped."""
    bits = _Bits(codestream[2:])
    header = Header(_size(bits))
    all_default = bits.flag()
    if all_default:
        return header
    has_rare_fields = bits.flag()
    if has_rare_fields:
        _orientation = bits.take(3)
        has_intrinsic_size = bits.flag()
        if has_intrinsic_size:
            _size(bits)
        has_preview = bits.flag()
        if has_preview:
            _skip_preview(bits)
        header.is_animated = bits.flag()
        if header.is_animated:
            _skip_animation(bits)
    header.bits_per_sample = _bits_per_sample(bits)
    _fits_short_buffers = bits.flag()
    channel_count = bits.number(_Form(0), _Form(1), _Form(2, 4), _Form(1, 12))
    header.extra_channels = [_extra_channel(bits) for _ in range(channel_count)]
    _is_xyb = bits.flag()
    has_default_colours = bits.flag()
    if has_default_colours:
        return header
    has_profile = bits.flag()
    space = bits.enumerated()
    header.is_grey = space == _GREY
    header.code_points = None if has_profile else _code_points(bits, space)
    return header


def _size(bits: _Bits) -> Size:
    is_small = bits.flag()

    def side() -> int:
        if is_small:
            return 8 * (bits.take(5) + 1)
        return bits.number(_Form(1, 9), _Form(1, 13), _Form(1, 18), _Form(1, 30))

    height = side()
    ratio = bits.take(3)
    if not ratio:
        return Size(side(), height)
    across, down = _ASPECT_RATIOS[ratio]
    return Size(height * across // down, height)


def _skip_preview(bits: _Bits) -> None:
    in_eighths = bits.flag()
    if in_eighths:
        forms = _Form(16), _Form(32), _Form(1, 5), _Form(33, 9)
    else:
        forms = _Form(1, 6), _Form(65, 8), _Form(321, 10), _Form(1345, 12)
    _height = bits.number(*forms)
    ratio = bits.take(3)
    if not ratio:
        _width = bits.number(*forms)


def _skip_animation(bits: _Bits) -> None:
    _ticks = bits.number(_Form(100), _Form(1000), _Form(1, 10), _Form(1, 30))
    _seconds = bits.number(_Form(1), _Form(1001), _Form(1, 8), _Form(1, 10))
    _loops = bits.number(_Form(0), _Form(0, 3), _Form(0, 16), _Form(0, 32))
    _has_timecodes = bits.flag()


def _bits_per_sample(bits: _Bits) -> int:
    is_float = bits.flag()
    if not is_float:
        return bits.number(_Form(8), _Form(10), _Form(12), _Form(1, 6))
    bits_per_sample = bits.number(_Form(32), _Form(16), _Form(24), _Form(1, 6))
    _exponent_bits = bits.take(4)
    return bits_per_sample


def _extra_channel(bits: _Bits) -> ExtraChannel:
    all_default = bits.flag()
    if all_default:
        return ExtraChannel(ALPHA)
    kind = bits.enumerated()
    _bits_per_sample(bits)
    _subsampling = bits.number(_Form(0), _Form(3), _Form(4), _Form(1, 3))
    name_length = bits.number(_Form(0), _Form(0, 4), _Form(16, 5), _Form(48, 10))
    _name = bits.take(8 * name_length)
    if kind == ALPHA:
        return ExtraChannel(kind, is_premultiplied=bits.flag())
    if kind == SPOT_COLOUR:
        _colour = bits.take(4 * 16)
    if kind == SENSOR:
        _filter = bits.number(_Form(1), _Form(0, 2), _Form(3, 4), _Form(19, 8))
    return ExtraChannel(kind)


def _code_points(bits: _Bits, space: int) -> CodePoints | None:
    """Read the rest of the colour encoding. Return None as soon as code points cannot say it."""
    if space not in (_RGB, _GREY):
        return None
    white_point = bits.enumerated()
    if white_point != _D65:
        return None
    primaries = _PRIMARIES.get(bits.enumerated()) if space == _RGB else colours.SRGB_PRIMARIES
    if primaries is None:
        return None
    has_gamma = bits.flag()
    if has_gamma:
        return None
    curve = bits.enumerated()
    return CodePoints(primaries, curve) if curve in _CURVES else None
