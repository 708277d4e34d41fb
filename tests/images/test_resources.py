"""The memory and the threads that reading a file takes, each seen in a process of its own."""

import io
import json
import os
import re
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import dng, saved
from PIL import AvifImagePlugin, Image
from systems import needs_jpeg_xl

from aia.images.reading import read_image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the figures come from /proc")

READ_ONE_FILE = """
import json, os, re, sys, threading, time
from pathlib import Path
from aia.errors import ImageError
from aia.images.reading import read_image

def peak_megabytes():
    return int(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text("utf-8"))[1]) / 1024

def count_threads():
    while not done.wait(0.001):
        thread_counts.append(len(os.listdir("/proc/self/task")))

path, side, watch = sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])
done = threading.Event()
thread_counts = [0]
if watch:
    threading.Thread(target=count_threads, daemon=True).start()
threads_before = len(os.listdir("/proc/self/task"))
memory_before = peak_megabytes()
cause = None
try:
    read_image(path, side)
except ImageError as error:
    cause = error.cause
done.set()
print(json.dumps({
    "cause": cause,
    "megabytes": peak_megabytes() - memory_before,
    "seconds_in_other_threads": time.process_time() - time.thread_time(),
    "most_new_threads": max(thread_counts) - threads_before,
}))
"""
LARGE = 5000, 4000
SLACK = 12  # megabytes, for the modules that only a refusal loads


@pytest.fixture
def usage(tmp_path):
    def usage(content, side=192, watch_threads=False):
        path = tmp_path / "image"
        path.write_bytes(content)
        command = [sys.executable, "-c", READ_ONE_FILE, path, json.dumps(side), json.dumps(watch_threads)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)

    return usage


def with_size(jpeg, width, height):
    start = re.search(rb"\xff[\xc0\xc2]\0", jpeg).start() + 5
    return jpeg[:start] + struct.pack(">HH", height, width) + jpeg[start + 4 :]


@pytest.mark.parametrize(("mode", "progressive"), [("RGB", False), ("RGB", True), ("CMYK", False)])
def test_a_jpeg_that_is_cut_short_takes_no_more_than_the_whole(picture, usage, mode, progressive):
    content = saved(picture.convert(mode).resize(LARGE), "JPEG", progressive=progressive)
    whole = usage(content)
    assert whole["cause"] is None
    for length in 20_000, len(content) // 2:
        part = usage(content[:length])
        assert "cut short" in part["cause"]
        assert part["megabytes"] < whole["megabytes"] + SLACK
    assert usage(content[:-2])["megabytes"] < whole["megabytes"] + SLACK


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
def test_a_tiny_jpeg_that_claims_to_be_huge_takes_nothing(picture, usage, progressive, end):
    content = saved(picture.resize((64, 64)), "JPEG", progressive=progressive)
    used = usage(with_size(content, 17_000, 17_000)[:-2] + end, side=None)
    assert "cut short" in used["cause"]
    assert used["megabytes"] < SLACK


def test_a_progressive_jpeg_that_claims_more_than_its_scans_hold(picture, usage):
    content = saved(picture.resize(LARGE), "JPEG", progressive=True)
    used = usage(with_size(content, 7000, 7000))
    assert "blocks are missing" in used["cause"]
    assert used["megabytes"] < 2 * SLACK


def test_a_tiny_tiff_that_claims_huge_tiles_takes_nothing(usage):
    file = io.BytesIO()
    tifffile.imwrite(file, np.zeros((64, 64, 3), np.uint8), tile=(64, 64), compression="zlib")
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        for name in "TileWidth", "TileLength":
            tiff.pages.first.tags[name].overwrite(20_000)
    used = usage(file.getvalue())
    assert "tiles of 400,000,000" in used["cause"]
    assert used["megabytes"] < SLACK


def test_a_png_whose_texts_unpack_to_a_gigabyte_is_read_in_far_less(picture, usage):
    data = b"Comment\0\0" + zlib.compress(bytes(1_000_000))
    chunk = struct.pack(">I", len(data)) + b"zTXt" + data + struct.pack(">I", zlib.crc32(b"zTXt" + data))
    content = saved(picture, "PNG")
    used = usage(content[:33] + 1000 * chunk + content[33:])
    assert used["cause"] is None
    assert used["megabytes"] < 100


ENCODERS = {
    "AVIF": lambda picture: saved(picture, "AVIF", speed=10),
    "JPEG XL": lambda picture: imagecodecs.jpegxl_encode(np.asarray(picture), effort=1),
    "a JPEG in JPEG XL": lambda picture: imagecodecs.jpegxl_encode_jpeg(saved(picture, "JPEG")),
    "RAW": lambda picture: dng(picture, preview=None),
}


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=needs_jpeg_xl if "XL" in kind else ()) for kind in ENCODERS]
)
def test_only_the_callers_thread_decodes(picture, usage, kind):
    used = usage(ENCODERS[kind](picture.resize((1536, 1024))))
    assert used["cause"] is None
    assert used["seconds_in_other_threads"] < 0.0005


def test_the_tiles_of_a_heic_are_decoded_one_after_the_other(data, usage):
    content = (data / "formats/heif/iphone_13_pro_max.HEIC").read_bytes()
    # libde265 always hands its work to a thread, and waits for it. The last one may not have gone yet.
    assert usage(content, side=None, watch_threads=True)["most_new_threads"] <= 2


def test_the_programs_own_number_of_threads_stays(monkeypatch):
    monkeypatch.setattr(AvifImagePlugin, "DEFAULT_MAX_THREADS", 3)
    read_image(saved(Image.new("RGB", (8, 8)), "AVIF"))
    assert AvifImagePlugin.DEFAULT_MAX_THREADS == 3
