from pathlib import Path

import numpy as np
import pytest
from object_cases import around_the_globe, drawn, write_categories
from PIL import Image

from sstclim.plots import canvas

EMPTY = "............"


@pytest.fixture
def labels(command):
    days = f"{EMPTY}/...........1/#....1......", f"{EMPTY}/1..........1/#..........."
    categories = drawn(*days, f"{EMPTY}/{EMPTY}/#....1......")
    write_categories("c.nc", categories, lat=[-30, 0, 30], lon=around_the_globe(12))
    command("track", "c.nc", "--labels", "l.nc")


def test_an_object_is_drawn_in_one_piece_with_its_track_and_areas(labels, plot):
    figure = plot("l.nc", "--id", 1)
    on_map, curve = figure.axes[0], figure.axes[-1]
    assert "Heatwave 1, 2001-01-01 to 2001-01-02" in figure.texts[0].get_text()
    assert "may reach beyond" in figure.texts[0].get_text().replace("\n", " ")
    lon, lat = on_map.lines[0].get_data()
    assert (list(lon % 360), list(lat)) == ([345, 0], [0, 0])
    assert lon[1] - lon[0] == 15
    cell = 2 * np.pi * 6371**2 * 2 * np.sin(np.radians(15)) / 12
    np.testing.assert_allclose(curve.patches[0].get_data().values, [cell / 1e6, 2 * cell / 1e6])


def test_a_day_names_its_objects_where_they_lie(labels, plot):
    (axes,) = plot("l.nc", "--day", "2001-01-01").axes
    assert axes.figure.texts[0].get_text() == "2001-01-01: 2 heatwaves"
    assert {text.get_text(): text.get_position() for text in axes.texts} == {
        "1": (pytest.approx(345), 0),
        "2": (pytest.approx(165), 30),
    }


def test_an_animation_has_a_frame_a_day_and_replaces_only_its_own(labels, command, monkeypatch):
    monkeypatch.setattr(canvas, "GIF_DOTS_AN_INCH", 30)
    command("plot", "l.nc", "--id", 3, "-o", "a.gif")  # which the next one replaces
    command("plot", "l.nc", "--period", "2000-12-01..2001-01-02", "-o", "a.gif")
    with Image.open("a.gif") as animation:
        seen = []
        for frame in range(animation.n_frames):
            animation.seek(frame)
            counts = animation.convert("RGB").getcolors()
            colours = {f"#{bytes(rgb).hex()}" for pixels, rgb in counts if pixels > 50}
            seen.append(len(colours.intersection(canvas.OBJECTS)))
    assert seen == [2, 1]
    Image.new("P", (2, 2)).save("theirs.gif")
    assert "would be lost" in command("plot", "l.nc", "-o", "theirs.gif", status=2).stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("l.nc --id 4", "has no object 4; its highest id is 3"),
        ("l.nc --period 2001", "Pass -o NAME.gif"),
        ("l.nc --level 1", "has one layer"),
        ("c.nc -o a.gif", "Only the --labels file"),
        ("objects.nc --id 1", "the --labels file of `sstclim track`"),
    ],
)
def test_what_cannot_be_drawn_is_explained(labels, command, line, said):
    assert said in command("plot", *line.split(), status=2).stderr
    assert not list(Path().glob("*.png"))
