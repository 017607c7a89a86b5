import struct

import psutil
import pytest
from PIL import Image

from tests.model.images.gap import PHOTO, gap
from tests.pictures import encode
from tests.support import problem, serve, wait_for


def test_a_junk_exif_header_fails_nothing():
    (exif := Image.Exif())[0x10F] = "Maker"
    data = encode(PHOTO, "AVIF", exif=exif.tobytes())
    assert data.count(b"MM\0*") == 1
    assert gap(data.replace(b"MM\0*", b"junk"), PHOTO) < 4


@pytest.mark.parametrize(
    ("format", "options"), [("AVIF", {"speed": 10}), ("HEIF", {"tile_size": 0, "enc_params": {"preset": "ultrafast"}})]
)
def test_a_forged_header_does_not_escape_the_budget(tmp_path, format, options):
    data = encode(Image.new("RGB", (6000, 6000)), format, **options)
    at = data.index(b"ispe") + 8
    with serve(tmp_path) as server:
        assert server.post("/classify", content=encode(PHOTO, format)).json()["label"] == "cat"
        before = server.peak_mib
        assert "damaged" in problem(
            server.post("/classify", content=data[:at] + struct.pack(">II", 64, 64) + data[at + 8 :]), 422
        )
        assert server.peak_mib - before < 20
        assert server.post("/classify", content=encode(PHOTO, format)).json()["label"] == "cat"


def test_a_helper_that_has_died_is_replaced_and_none_outlives_the_server(tmp_path):
    with serve(tmp_path) as server:
        for _ in range(2):
            assert server.post("/classify", content=encode(PHOTO, "AVIF")).json()["label"] == "cat"
            (helper,) = psutil.Process(server.process.pid).children()
            helper.kill()
            wait_for(lambda helper=helper: helper.status() == psutil.STATUS_ZOMBIE)
        server.post("/classify", content=encode(PHOTO, "AVIF"))
        (helper,) = psutil.Process(server.process.pid).children()
        server.process.kill()
        wait_for(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)
