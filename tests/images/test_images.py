import io
import pickle
import struct
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from weakref import WeakValueDictionary

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin

from aia.errors import ImageError
from aia.images import colours, formats, reading
from aia.images.reading import ImageTooLarge, read_image


@pytest.fixture(scope="module")
def picture(scenes):
    return scenes[0][0].convert("RGB").resize((384, 256))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(first, second):
    assert first.shape == second.shape
    return abs(first.astype(int) - second).mean()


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
    with pytest.raises(ImageError):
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

    adobe = Image.open(data / "formats/jpeg/adobe_rgb.jpg").info["icc_profile"]
    stored = ImageCms.profileToProfile(picture, ImageCms.createProfile("sRGB"), io.BytesIO(adobe))
    assert difference(np.asarray(stored), np.asarray(picture)) > 3
    assert difference(read_image(saved(stored, "PNG", icc_profile=adobe)), np.asarray(picture)) < 0.7
    assert np.array_equal(read_image(saved(picture, "PNG", icc_profile=b"damaged")), picture)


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
    monkeypatch.setattr(formats, "_readers", {})
    with pytest.raises(ImageError, match=r"a\.jpg.*\[heic\]"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_block_means_are_turned_and_converted_once(picture, data, monkeypatch, mode, orientation):
    profiles = (Image.open(path).info.get("icc_profile") for path in sorted(data.glob("formats/jpeg/*")))
    wide = next(profile for profile in profiles if profile and colours._profile_transform(profile, "RGB"))
    exif = Image.Exif()
    exif[0x112] = orientation
    content = saved(picture.resize((1603, 1069)).convert(mode), "JPEG", exif=exif, icc_profile=wide)
    expected = read_image(Image.open(io.BytesIO(content)), 192)
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", None)
    assert difference(read_image(content, 192), expected) < 1.5


def test_a_large_jpeg_that_is_cut_short_is_refused(picture):
    with pytest.raises(ImageError, match="truncated"):
        read_image(saved(picture.resize((1600, 1600)), "JPEG")[:-3000], 192)


@pytest.mark.parametrize("preview", ["jpeg", "none", None])
def test_raw_is_read_upright(picture, tmp_path, monkeypatch, preview):
    path = tmp_path / "a.tif"
    camera = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Make"), (272, "s", 0, "Model"), (274, "H", 1, 6)]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    sideways = np.rot90(np.asarray(picture.resize((768, 512))))
    with tifffile.TiffWriter(path) as file:
        if preview:
            file.write(
                sideways,
                subfiletype=1,
                subifds=1,
                compression=preview,
                rowsperstrip=9999,
                extratags=camera,
                metadata=None,
            )
        sensor = sideways[..., 1] * np.uint16(257)
        file.write(sensor, photometric=32803, extratags=mosaic + camera * (not preview), metadata=None)
    rgb = read_image(path, 96)
    assert rgb.shape == (64, 96, 3)
    assert np.corrcoef(rgb[..., 1].ravel(), read_image(picture, 96)[..., 1].ravel())[0, 1] > 0.9
    if preview:
        assert difference(rgb, read_image(picture, 96)) < 1.5
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(ImageError, match=r"\[raw\]"):
        read_image(path)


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


def test_a_sound_file_that_cannot_be_read_is_called_unsupported(picture):
    file = io.BytesIO()
    jpeg = saved(picture, "JPEG")
    tifffile.imwrite(file, np.ones((9, 9), np.complex64))
    for content in file.getvalue(), jpeg.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"):
        with pytest.raises(ImageError, match="unsupported"):
            read_image(content)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(picture, options):
    content = saved(picture, "JPEG", **options)
    for side in None, 40:
        assert np.array_equal(read_image(content[:-2], side), read_image(content, side))
        for end in len(content) - 300, content.rfind(b"\xff\xd3"):
            with pytest.raises(ImageError) if end > 0 else nullcontext():
                read_image(content[:end] if end > 0 else content, side)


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


def test_jpeg_xl_is_read_or_names_the_extra(picture, monkeypatch):
    linear = ((np.asarray(picture) / 255 + 0.055) / 1.055) ** 2.4 * 65535  # how its encoder takes 16 bits
    for samples, boxed in (np.asarray(picture), False), (linear.round().astype("u2"), True):
        content = imagecodecs.jpegxl_encode(samples, lossless=True, usecontainer=boxed)
        assert difference(read_image(content), np.asarray(picture)) < 2
        with pytest.raises(ImageTooLarge, match="384 x 256"):
            read_image(content, max_pixels=1000)
    monkeypatch.setitem(sys.modules, "pillow_jxl", None)
    with pytest.raises(ImageError, match=r"\[jxl\]"):
        read_image(content)


def test_a_jpeg_packed_as_jpeg_xl_is_read_as_that_jpeg(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = saved(picture, "JPEG", exif=exif)
    np.testing.assert_array_equal(read_image(imagecodecs.jpegxl_encode_jpeg(jpeg)), read_image(jpeg))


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
