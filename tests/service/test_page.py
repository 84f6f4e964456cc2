import base64
import io
import json
import shutil

import geopandas
import numpy as np
import pytest
from PIL import Image

from tests.helpers import BOXES, assert_boxes, scene, write_image, write_raster

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")

YELLOW, PINK = (255, 230, 0), (255, 61, 154)
# The canvas is 600 x 400, so a 300 x 200 image fits it at twice its size.
WINDOW = {"width": 320 + 600, "height": 400}
DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
CANVAS = """() => new Promise((done) => requestAnimationFrame(() =>
  requestAnimationFrame(() => done(document.getElementById("canvas").toDataURL()))))"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, blob_url):
    page = browser.new_page(viewport=WINDOW)
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(blob_url)
    expect(page.locator("#accepts")).to_contain_text("2 MB")
    yield page
    page.close()
    assert not faults
    assert all(url.startswith((blob_url, "data:", "blob:")) for url in requests)


@pytest.fixture
def mixed(tmp_path):
    """A sure pool, a doubtful car and a sure car."""
    pixels = scene()
    pixels[0, 30:50, 20:60] = 0
    pixels[1, 100:140, 150:170] = 160
    return write_raster(tmp_path / "a.tif", pixels)


def drop(page, path, name=None):
    page.evaluate(DROP, [name or path.name, base64.b64encode(path.read_bytes()).decode()])


def drawn(page, colour):
    """The bounds of what has this colour on the canvas."""
    png = base64.b64decode(page.evaluate(CANVAS).partition(",")[2])
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int)
    rows, cols = np.nonzero(np.abs(pixels - colour).max(axis=2) < 20)
    return [cols.min(), rows.min(), cols.max(), rows.max()] if len(rows) else None


def download(page, label, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=label, exact=True).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_drop_see_filter_and_download(page, mixed, tmp_path):
    drop(page, mixed, "<i>a.tif")
    counts = page.locator("#classes output")
    expect(counts).to_have_text(["2", "1"])
    expect(page.locator("#name")).to_have_text("<i>a.tif")
    expect(page.locator("#classes span")).to_have_text(["car", "<b>pool</b>, open"])
    assert drawn(page, PINK) == pytest.approx([40, 60, 120, 100], abs=1)
    assert drawn(page, YELLOW) == pytest.approx([300, 200, 560, 360], abs=1)

    page.locator("#threshold").fill("0.7")
    expect(counts).to_have_text(["1", "1"])
    assert drawn(page, YELLOW) == pytest.approx([480, 320, 560, 360], abs=1)
    assert_boxes(geopandas.read_file(download(page, "GeoJSON", tmp_path)), BOXES[::2])

    page.locator("#classes input").first.uncheck()
    assert drawn(page, YELLOW) is None
    assert_boxes(geopandas.read_file(download(page, "GeoPackage", tmp_path), layer=0), BOXES[:1])


def test_zoom_keeps_the_point_under_the_pointer_and_a_drag_moves(page, mixed):
    drop(page, mixed)
    expect(page.locator("#canvas")).to_be_visible()
    page.mouse.move(320 + 20, 40)
    page.mouse.wheel(0, -300)
    page.mouse.down()  # which also waits for the wheel's event
    assert drawn(page, PINK) == pytest.approx([60, 80, 220, 160], abs=1)
    page.mouse.move(320 + 120, 70)
    page.mouse.up()
    assert drawn(page, PINK) == pytest.approx([160, 110, 320, 190], abs=1)
    page.get_by_role("button", name="Fit").click()
    assert drawn(page, PINK) == pytest.approx([40, 60, 120, 100], abs=1)


def test_a_bad_file_is_explained_and_the_next_one_works(page, tmp_path):
    (bad := tmp_path / "notes.jpg").write_text("no picture")
    page.locator("#file").set_input_files(bad)
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg is not a TIFF")

    page.locator("#file").set_input_files(write_image(tmp_path / "a.png"))
    expect(page.locator("#facts")).to_contain_text("estimated")
    expect(page.locator("#error")).to_be_hidden()
    expect(page.get_by_role("button", name="GeoJSON")).to_be_disabled()
    page.locator("#gsd").fill("10")
    page.keyboard.press("Enter")
    expect(page.locator("#facts")).to_contain_text("10 cm, as given")
    saved = json.loads(download(page, "JSON", tmp_path).read_text())
    assert sorted(tuple(found["bbox"]) for found in saved["detections"]) == BOXES


def test_an_image_of_unknown_scale_is_searched_once_that_is_entered(page, tmp_path):
    doubtful = write_image(tmp_path / "a.png", scene(BOXES[:1], colour=(150, 150, 150)))
    page.locator("#file").set_input_files(doubtful)
    expect(page.get_by_role("alert")).to_contain_text("the ground size of a pixel")
    page.locator("#gsd").fill("10")
    page.keyboard.press("Enter")
    expect(page.locator("#facts")).to_contain_text("10 cm, as given")
    expect(page.locator("#error")).to_be_hidden()
