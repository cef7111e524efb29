"""The cost of decoding is bounded, even where the header understates it."""

import signal
import struct
import subprocess
import sys
import tracemalloc

import psutil
import pytest
from PIL import Image

from app.errors import TooLarge, UnsupportedImage
from app.imaging.decode import decode_image
from tests.images import encode_image, forge_image_size, open_image
from tests.serving import wait_until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")


@pytest.fixture(scope="module")
def image(hopper):
    return open_image(hopper).resize((96, 112))


@pytest.mark.parametrize(
    ("format_name", "side", "megapixel_limit"),
    [
        ("WEBP", 5300, 28),
        ("AVIF", 7200, 51),
        ("HEIF", 8100, 65),
        ("JPEG2000", 4800, 23),
        ("TIFF", 7200, 51),
    ],
)
def test_each_format_has_a_limit_for_its_memory(image, format_name, side, megapixel_limit):
    with pytest.raises(TooLarge, match=f"is {megapixel_limit} megapixels"):
        decode_image(forge_image_size(image, format_name, side))


def test_the_coefficients_of_a_progressive_jpeg_count_as_memory(image):
    data = bytearray(encode_image(image, progressive=True, subsampling=0))
    struct.pack_into(">HH", data, data.index(b"\xff\xc2") + 5, 7000, 7000)
    with pytest.raises(TooLarge, match="is 46 megapixels"):
        decode_image(bytes(data))


def test_a_baseline_jpeg_of_endless_scans_is_refused(image):
    data = encode_image(image, subsampling=0)
    scans = (b"\xff\xda\0\x08\x01%c\0\0\x3f\0\0" % (1 + index % 3) for index in range(65))
    with pytest.raises(TooLarge, match="scans"):
        decode_image(data[: data.rindex(b"\xff\xda")] + b"".join(scans) + b"\xff\xd9")


@pytest.mark.parametrize(
    ("format_name", "offset", "padding"),
    [("JPEG", 2, b"\xff"), ("PNG", 33, b"\0\0\0\0abCd\x78\x06\xe9\xb3"), ("PPM", 3, b" ")],
)
def test_endless_padding_is_refused(image, format_name, offset, padding):
    data = encode_image(image, format_name)
    with pytest.raises(TooLarge, match="too many segments"):
        decode_image(data[:offset] + padding * 150_000 + data[offset:])


@pytest.mark.parametrize(
    ("segment_start", "tags"), [(b"\xe2MPF\0", range(100)), (b"\xe1Exif\0\0", [0x011A])]
)
def test_jpeg_metadata_is_not_expanded(image, segment_start, tags):
    entries = b"".join(struct.pack("<HHII", tag, 5, 7000, 2000) for tag in tags)
    directory = b"II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)
    content = segment_start[1:] + directory.ljust(60_000, b"\x07")
    segment = b"\xff" + segment_start[:1] + struct.pack(">H", len(content) + 2) + content
    data = encode_image(image)
    data = data[:2] + segment + data[2:]
    tracemalloc.start()
    try:
        assert decode_image(data).size == image.size
        assert tracemalloc.get_traced_memory()[1] < 600_000
    finally:
        tracemalloc.stop()


@linux_only
def test_a_decoder_cannot_exceed_its_memory_by_understating_it():
    """A TIFF of 16 x 16 pixels whose one tile takes 1 GB."""
    tags = {256: 16, 257: 16, 258: 8, 259: 32773, 262: 1, 322: 32_768, 323: 32_768, 324: 200}
    tile = b"\x81\0" * (32_768**2 // 128)
    entries = b"".join(
        struct.pack("<HHII", tag, 4, 1, value) for tag, value in (tags | {325: len(tile)}).items()
    )
    header = b"II*\0\x08\0\0\0" + struct.pack("<H", len(tags) + 1) + entries
    with pytest.raises((TooLarge, UnsupportedImage)):
        decode_image(header.ljust(200, b"\0") + tile)


@pytest.fixture
def register_start_hook(monkeypatch):
    """Registers a function that is called with each decoder process before it gets its input."""

    def register_hook(callback):
        class ObservedProcess(subprocess.Popen):
            def __init__(self, *arguments, **options):
                super().__init__(*arguments, **options)
                callback(psutil.Process(self.pid))

        monkeypatch.setattr(subprocess, "Popen", ObservedProcess)

    return register_hook


def test_a_decoder_process_inherits_no_secret(image, monkeypatch, register_start_hook):
    for name in ("LARKFACE_API_KEYS", "LARKFACE_DATABASE_URL", "PGPASSWORD"):
        monkeypatch.setenv(name, "hunter2")
    environments = []

    def record_environment(process):
        wait_until(process.environ)
        environments.append(process.environ())

    register_start_hook(record_environment)
    assert decode_image(encode_image(image, "HEIF")).size == image.size
    assert len(environments) == 1 and "hunter2" not in environments[0].values()


def test_a_crash_of_the_decoder_process_is_a_refusal(image, register_start_hook):
    register_start_hook(lambda process: process.send_signal(signal.SIGKILL))
    with pytest.raises(UnsupportedImage, match="damaged"):
        decode_image(encode_image(image, "HEIF"))


def test_a_decoder_process_that_hangs_is_killed(image, monkeypatch, register_start_hook):
    monkeypatch.setattr("app.imaging.isolation.TIMEOUT_SECONDS", 0.1)
    register_start_hook(psutil.Process.suspend)
    with pytest.raises(TooLarge, match="took over"):
        decode_image(encode_image(image, "HEIF"))


def test_a_short_file_of_many_pixels_gets_the_larger_allowance():
    data = encode_image(Image.new("L", (5000, 5000)), "TIFF", compression="tiff_lzw")
    assert decode_image(data).size == (5000, 5000)
