import io
import pickle
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

import numpy as np
import pillow_heif
import pytest
import rawpy
import tifffile
from pictures import difference, dng, saved
from PIL import AvifImagePlugin, Image, ImageOps, JpegImagePlugin, PngImagePlugin
from systems import needs_jpeg_xl

from aia.errors import ImageError
from aia.images import colours, reading
from aia.images.reading import ImageTooLarge, read_image


def profile_of(path):
    with Image.open(path) as image:
        return image.info.get("icc_profile")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(picture, kind, orientation):
    inverse = Image.Exif()
    inverse[0x112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(picture, "PNG", exif=inverse))))
    exif = Image.Exif()
    exif[0x112] = orientation
    content = saved(stored, kind, exif=exif, **({"speed": 10} if kind == "AVIF" else {}))
    for source in content, Image.open(io.BytesIO(content)):
        assert difference(read_image(source, 96), read_image(picture, 96)) < 4


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "GIF"), ("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("LAB", "TIFF"), ("RGB", "BMP")],
)
def test_storage_does_not_change_the_picture(picture, mode, kind):
    stored = picture.quantize() if mode == "P" else picture.convert(mode)
    assert difference(read_image(saved(stored, kind), 96), read_image(picture, 96)) < 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(picture, kind):
    grey = np.asarray(picture.convert("L"))
    assert np.array_equal(read_image(saved(Image.fromarray(grey * np.uint16(257)), kind))[..., 1], grey)


def test_arrays_of_every_type(picture):
    rgb = np.asarray(picture)
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for array in rgb, rgb * np.uint16(257), rgb / 255, rgb.astype("f2"), rgb.astype(int), opaque:
        assert np.array_equal(read_image(array), rgb)
    assert np.array_equal(read_image(rgb[::-1, :, :1])[..., 2], rgb[::-1, :, 0])
    assert read_image(np.eye(2, dtype=bool))[..., 0].tolist() == [[255, 0], [0, 255]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), -1.0), "start at 0"),
        (np.zeros((3, 9, 9)), "shape"),
        (np.zeros((0, 9, 3)), "no pixels"),
        (None, "must be a path"),
        (3, "must be a path"),
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "known format"),
        (b"\xff\xd8\xff\xe0", "cut short"),
        ("no such file.jpg", "No such file"),
    ],
)
def test_bad_input_names_the_cause(source, cause):
    with pytest.raises(ImageError, match=cause):
        read_image(source)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "AVIF"])
def test_a_file_that_is_cut_short_is_refused(picture, kind):
    content = saved(picture, kind)
    with pytest.raises(ImageError, match=f"the {kind} file is damaged or cut short"):
        read_image(content[: len(content) // 2], 96)


def test_transparency_is_shown_on_white():
    palette = Image.new("P", (8, 8))
    for content in saved(Image.new("RGBA", (8, 8)), "PNG"), saved(palette, "PNG", transparency=0):
        assert (read_image(content, 4) == 255).all()


def test_images_shrink_but_never_grow(picture):
    assert read_image(saved(picture, "JPEG"), 100).shape == (67, 100, 3)
    assert read_image(picture, 1000).shape == (256, 384, 3)
    assert read_image(np.zeros((1, 5000)), 100).shape == (1, 100, 3)


def test_the_pixel_limit_is_checked_before_decoding(picture):
    content = bytearray(saved(picture, "PNG"))
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ImageTooLarge, match="20000 x 20000") as caught:
        read_image(bytes(content))
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ImageTooLarge)
    with pytest.raises(ImageTooLarge):
        read_image(saved(picture, "JPEG"), 16, max_pixels=384 * 256 - 1)


def test_a_200_megapixel_photo_is_read_and_pillows_limit_stays():
    limit = Image.MAX_IMAGE_PIXELS
    assert read_image(saved(Image.new("L", (16320, 12240), 99), "JPEG"), 192).shape == (144, 192, 3)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_an_embedded_profile_is_applied(data, picture):
    from PIL import ImageCms

    adobe = profile_of(data / "formats/jpeg/adobe_rgb.jpg")
    stored = ImageCms.profileToProfile(picture, ImageCms.createProfile("sRGB"), io.BytesIO(adobe))
    assert difference(np.asarray(stored), np.asarray(picture)) > 3
    assert difference(read_image(saved(stored, "PNG", icc_profile=adobe)), np.asarray(picture)) < 0.7
    assert np.array_equal(read_image(saved(picture, "PNG", icc_profile=b"damaged")), picture)


@needs_jpeg_xl
def test_all_real_samples_are_read(data):
    paths = [path for path in (data / "formats").glob("*/*") if path.suffix != ".xmp"]
    assert len(paths) > 80
    for path in paths:
        rgb = read_image(path, 192)
        assert rgb.dtype == np.uint8, path
        assert rgb.shape[2] == 3, path
        assert max(rgb.shape) <= 192, path
    upright = read_image(data / "formats/orientation/Landscape_1.jpg", 96)
    for path in (data / "formats/orientation").glob("Landscape*"):
        assert difference(read_image(path, 96), upright) < 3


def test_heic_named_jpg_works_or_names_the_extra(picture, tmp_path, monkeypatch):
    pillow_heif.from_pillow(picture).save(tmp_path / "a.jpg", quality=90)
    assert difference(read_image(tmp_path / "a.jpg", 96), read_image(picture, 96)) < 4
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"a\.jpg.*\[heic\]"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_block_means_are_turned_and_converted_once(picture, data, monkeypatch, mode, orientation):
    profiles = (profile_of(path) for path in sorted(data.glob("formats/jpeg/*")))
    wide = next(profile for profile in profiles if profile and colours._profile_transform(profile, "RGB"))
    exif = Image.Exif()
    exif[0x112] = orientation
    content = saved(picture.resize((1603, 1069)).convert(mode), "JPEG", exif=exif, icc_profile=wide)
    expected = read_image(Image.open(io.BytesIO(content)), 192)
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", None)
    assert difference(read_image(content, 192), expected) < 1.5


def assert_shows(rgb, picture):
    expected = read_image(picture, 96)
    assert rgb.shape == expected.shape
    assert np.corrcoef(rgb[..., 1].ravel(), expected[..., 1].ravel())[0, 1] > 0.9


@pytest.mark.parametrize("preview", ["jpeg", "none"])
def test_raw_is_read_upright_from_its_preview(picture, preview):
    assert difference(read_image(dng(picture, preview), 96), read_image(picture, 96)) < 1.5


def test_raw_without_a_preview_is_developed(picture):
    assert_shows(read_image(dng(picture, None), 96), picture)


def test_raw_with_a_damaged_preview_is_developed(picture):
    content = dng(picture, "jpeg").replace(b"\xff\xda", b"\xff\xd9", 1)
    assert_shows(read_image(content, 96), picture)


def test_raw_with_a_preview_in_h265_is_developed(picture, monkeypatch):
    class WithH265Preview(rawpy.RawPy):
        def extract_thumb(self):
            raise NotImplementedError("thumb type: 4")

    monkeypatch.setattr(rawpy, "RawPy", WithH265Preview)
    rgb = read_image(dng(picture, "jpeg"))
    assert rgb.shape == (256, 384, 3)
    assert_shows(read_image(rgb, 96), picture)


def test_raw_names_its_extra(picture, monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(ImageError, match=r"\[raw\]"):
        read_image(dng(picture, None))


TIFFS = {
    "planar 16-bit": lambda rgb: (rgb.transpose(2, 0, 1) * np.uint16(257), {"planarconfig": "separate"}),
    "planar 8-bit": lambda rgb: (rgb.transpose(2, 0, 1), {"planarconfig": "separate"}),
    "float": lambda rgb: (rgb / np.float32(255), {}),
    "half, packed": lambda rgb: ((rgb / 255).astype("f2"), {"compression": "zlib"}),
    "double, LZW": lambda rgb: (rgb / 255, {"compression": "lzw"}),
    "BigTIFF": lambda rgb: (rgb, {"bigtiff": True, "byteorder": ">"}),
    "signed": lambda rgb: ((rgb.astype("i4") * 257 - 32768).astype("i2"), {}),
    "tiles": lambda rgb: (rgb * np.uint16(257), {"tile": (64, 64), "byteorder": ">"}),
    "extra channels": lambda rgb: (np.dstack([rgb, rgb * 0]) * np.uint16(257), {"extrasamples": [0] * 3}),
    "sideways": lambda rgb: (np.rot90(rgb) / np.float32(255), {"extratags": [(274, "H", 1, 6)]}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiffs_of_every_layout(picture, kind):
    rgb = np.array(picture)
    file = io.BytesIO()
    rgb[0, 0] = 0
    samples, options = TIFFS[kind](rgb)
    tifffile.imwrite(file, samples, photometric="rgb", **options)
    assert difference(read_image(file.getvalue()), rgb) < 0.5


def test_sixteen_bits_where_white_is_zero(picture):
    grey = np.asarray(picture.convert("L"))
    file = io.BytesIO()
    tifffile.imwrite(file, (255 - grey) * np.uint16(257), photometric="miniswhite")
    assert np.array_equal(read_image(file.getvalue())[..., 0], grey)


def test_a_tiff_of_complex_numbers_is_called_unsupported():
    file = io.BytesIO()
    tifffile.imwrite(file, np.ones((9, 9), np.complex64))
    with pytest.raises(ImageError, match="unsupported kind of TIFF"):
        read_image(file.getvalue())


@pytest.mark.parametrize(
    ("brand", "codec", "name"),
    [
        (b"heic", b"vvc1", "H.266"),
        (b"vvic", b"vvc1", "H.266"),
        (b"avci", b"avc1", "H.264"),
        (b"jpeg", b"jpeg", "JPEG"),
        (b"j2ki", b"j2k1", "JPEG 2000"),
        (b"mif1", b"unci", "uncompressed"),
    ],
)
def test_heif_in_a_rare_codec_is_called_unsupported(brand, codec, name):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (64, 64))).save(file)
    content = file.getvalue().replace(b"heic", brand).replace(b"hvc1", codec)
    with pytest.raises(ImageError, match=f"unsupported kind of HEIF: .*{name}"):
        read_image(content)


def test_an_avif_that_pillow_refuses_for_its_size_is_not_called_damaged(picture, monkeypatch):
    def refuse(image):
        raise RuntimeError("Decoding of color planes failed")

    content = saved(picture, "AVIF", speed=10)
    monkeypatch.setattr(AvifImagePlugin.AvifImageFile, "load", refuse)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    with pytest.raises(ImageError, match="Pillow's limit of 50,000"):
        read_image(content)


@pytest.mark.parametrize("megabytes", [2, 9])
def test_a_png_with_a_large_profile(data, picture, megabytes):
    adobe = profile_of(data / "formats/jpeg/adobe_rgb.jpg")
    expected = read_image(saved(picture, "PNG", icc_profile=adobe))
    padded = adobe.ljust(megabytes << 20, b"\0")
    np.testing.assert_array_equal(read_image(saved(picture, "PNG", icc_profile=padded)), expected)


def test_a_profile_above_the_limit_is_named(picture):
    with pytest.raises(ImageError, match="colour profile is above the limit of 64 MB"):
        read_image(saved(picture, "PNG", icc_profile=bytes(65 << 20)))


@pytest.mark.parametrize("packed", [False, True])
def test_a_png_with_megabytes_of_text(picture, packed):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "a" * 1_200_000, zip=packed)
    text.add_itxt("Other", "b" * 1_200_000, zip=packed)
    assert np.array_equal(read_image(saved(picture, "PNG", pnginfo=text)), picture)


@pytest.mark.parametrize(("white", "hot"), [(1.0, 1.6), (1.0, 900.0), (1.0, -3.0), (255, 4000)])
def test_one_hot_pixel_does_not_darken_the_image(picture, white, hot):
    values = (np.asarray(picture) * (white / 255)).astype(type(white))
    values[0, 0] = hot
    assert difference(read_image(values), np.asarray(picture)) < 0.05


def test_hdr_is_shown_as_a_viewer_shows_it(picture, data):
    light = (np.asarray(picture) / 255) ** 2.2 * 203 / 10_000
    power = light ** (1305 / 8192)
    coded = ((107 / 128 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    space = PngImagePlugin.PngInfo()
    space.add(b"cICP", bytes([1, 16, 0, 1]))
    content = saved(Image.fromarray((coded * 255).round().astype("u1")), "PNG", pnginfo=space)
    assert difference(read_image(content), np.asarray(picture)) < 6
    path = data / "formats/heif/hdr_pq.avif"
    assert read_image(path, 192).std() > 1.4 * np.asarray(Image.open(path).reduce(16)).std()


def test_large_images_are_in_memory_one_at_a_time(picture, monkeypatch):
    monkeypatch.setattr(reading, "_LARGE", 1000)
    alive = WeakValueDictionary()
    most = []
    open_image = reading.open_image

    def counted(file, limit):
        image = open_image(file, limit)
        alive[id(image)] = image
        most.append(len(alive))
        time.sleep(0.01)
        return image

    monkeypatch.setattr(reading, "open_image", counted)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_image, [saved(picture, "PNG")] * 9, [96] * 9))
    assert most == [1] * 9
