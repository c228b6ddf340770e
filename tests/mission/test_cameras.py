import io
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from mission.cameras import CameraError, open_camera
from mission.exif import geotagged
from mission.settings import CameraSettings
from tests.builders import pose


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_a_stream_gives_the_frame_of_now_not_the_next_in_its_buffer(tmp_path):
    path = str(tmp_path / "clock.avi")
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 64))
    for number in range(120):
        writer.write(np.full((64, 64, 3), 2 * number, np.uint8))
    writer.release()
    with closing(open_camera(CameraSettings(source=path))) as camera:
        first = camera.capture()
        time.sleep(1)
        asked_s = time.monotonic()
        second = camera.capture()
    frames_apart = (decoded(second.jpeg).mean() - decoded(first.jpeg).mean()) / 2
    assert frames_apart >= 8
    assert frames_apart == pytest.approx(10 * (second.shutter_s[1] - first.shutter_s[1]), abs=3)
    assert second.shutter_s[1] >= asked_s


def test_a_missing_camera_is_named(tmp_path):
    with pytest.raises(CameraError, match=r"none\.mp4.* cannot be opened"):
        open_camera(CameraSettings(source=str(tmp_path / "none.mp4")))


def test_a_photo_cut_short_is_refused_and_the_password_is_not_shown():
    class CutShort(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n\xff\xd8abc")

    with HTTPServer(("127.0.0.1", 0), CutShort) as server:
        threading.Thread(target=server.handle_request).start()
        source = f"http://127.0.0.1:{server.server_port}/a.jpg?password=hunter2"
        with pytest.raises(CameraError, match=r"a\.jpg did not send a whole JPEG"):
            open_camera(CameraSettings(source=source)).capture()


def test_geotagging_keeps_the_pixels_and_the_cameras_own_tags():
    exif, original = Image.Exif(), io.BytesIO()
    exif[Base.Model] = "IMX477"
    pixels = np.random.default_rng(0).integers(0, 255, (40, 60, 3), np.uint8)
    Image.fromarray(pixels).save(original, "JPEG", exif=exif)
    where = pose(latitude_deg=-33.5125, longitude_deg=-70.25, altitude_amsl_m=-12.5, unix_s=1.8e9)
    tagged = geotagged(original.getvalue(), where)
    tags = Image.open(io.BytesIO(tagged)).getexif()
    gps = tags.get_ifd(IFD.GPSInfo)
    assert (gps[GPS.GPSLatitudeRef], gps[GPS.GPSLatitude]) == ("S", (33, 30, 45))
    assert (gps[GPS.GPSLongitudeRef], gps[GPS.GPSLongitude]) == ("W", (70, 15, 0))
    assert (gps[GPS.GPSAltitudeRef], gps[GPS.GPSAltitude], gps[GPS.GPSDateStamp]) == (
        b"\1",
        12.5,
        "2027:01:15",
    )
    assert tags[Base.Model] == "IMX477"
    assert np.array_equal(decoded(tagged), decoded(original.getvalue()))
