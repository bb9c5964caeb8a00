"""What all pictures share: their look, the wording of their labels, and their files.

Importing this module does not load matplotlib, so a command can claim its picture before the work:

    picture = outputs.file(path, PICTURE, "--output")
    with styled():
        save(draw(), picture)
"""

from __future__ import annotations

import contextlib
import importlib
import io
import math
import re
import textwrap
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from sstclim.core.errors import InputError, ResourceError
from sstclim.core.extras import how_to_install
from sstclim.core.outputs import Kind, Output
from sstclim.core.storage import CELSIUS
from sstclim.plots.look import USUAL_LOOK, Look

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

LAND, COAST = "#b4b4b4", "#333333"
# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
LINES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
CATEGORIES = ("I moderate", "II strong", "III severe", "IV extreme")
# The field's customary colours. They darken step by step, so that no hue needs telling apart.
WARM = ("#ffc866", "#ff6900", "#9e0000", "#2d0000")
COLD = ("#a9e0f0", "#62a5cc", "#3c5f96", "#111433")
ALERTS = ("no stress", "watch", "warning", *(f"level {level}" for level in range(1, 6)))
ALERT_COLOURS = (
    *("#dff4f7", "#fff27a", "#fdb338", "#f0602b"),
    *("#c01420", "#861a6e", "#4a1478", "#14072b"),
)
# The first is not blue, or a heatwave that fills the map would look like calm sea.
OBJECTS = (*LINES[1:], LINES[0], "#f0e442", "#882255", "#999933", "#aa88ee", "#44ccbb")

DRAWING_BYTES = 32 << 20  # for fonts, axes and pixels

GIF_DOTS_AN_INCH = 90

_DOTS_AN_INCH = 130
_USUAL_INCHES = 10, 8  # few pictures are larger
_PIXEL_BYTES = 12  # the screen, a copy for the cells, and the file
_NARROW_INCHES = 6  # a narrower picture is for a journal's column, and has smaller letters
_LETTER_WIDTH = 0.62 / 72  # in inches, for each point of a font's size
_FRAME_MILLISECONDS = 120
_STYLE = {
    "text.parse_math": False,  # names of files and variables may hold $
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.15,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "sstclim",  # so that the same picture gives the same file
}


def require_matplotlib() -> None:
    way_out = how_to_install("matplotlib")
    try:
        version = importlib.import_module("matplotlib").__version_info__
    except (ImportError, AttributeError):
        raise ResourceError(f"Pictures need matplotlib. {way_out}") from None
    if version < (3, 7):
        raise ResourceError(f"Pictures need a newer matplotlib. {way_out}")


@contextlib.contextmanager
def styled(look: Look = USUAL_LOOK) -> Iterator[None]:
    """Goes around both drawing and saving, so that no matplotlibrc changes what colours mean."""
    import matplotlib.style

    own: dict[str, Any] = {"savefig.dpi": look.dpi or _DOTS_AN_INCH}
    if look.size:  # which trimming would change
        own |= {"savefig.bbox": None, "font.size": 8 if look.size[0] < _NARROW_INCHES else 10}
    with matplotlib.style.context(["default", _STYLE, own]):
        yield


def pixels_of(look: Look, usual_dpi: int = _DOTS_AN_INCH) -> int:
    return round(math.prod(look.size or _USUAL_INCHES) * (look.dpi or usual_dpi) ** 2)


def bytes_to_save(look: Look) -> int:
    return DRAWING_BYTES + _PIXEL_BYTES * pixels_of(look)


def new_figure(title: str, width: float, height: float, look: Look = USUAL_LOOK) -> Figure:
    """The user's title, size and resolution take the place of the picture's own."""
    from matplotlib.figure import Figure  # not pyplot, which would look for a display

    figure = Figure(figsize=look.size or (width, height), dpi=look.dpi, layout="compressed")
    if text := (title if look.title is None else look.title):
        figure.suptitle(as_title(figure, text), fontsize=_font_size() + 1, parse_math=False)
    return figure


def as_title(figure: Figure, text: str) -> str:
    letters = round(10 * figure.get_figwidth() * 11 / (_font_size() + 1))
    lines = filter(None, text.split("\n"))
    return "\n".join(textwrap.fill(printable(line), letters) for line in lines)


def upright(figure: Figure, label: str, share: float) -> str:
    """Breaks the label of a vertical axis, which has that share of the picture's height."""
    letters = max(round(share * figure.get_figheight() / (_LETTER_WIDTH * _font_size())), 16)
    if max(map(len, label.split("\n"))) <= letters:
        return label
    return textwrap.fill(label, letters, break_on_hyphens=False)


def add_legend(figure: Figure, keys: Sequence[Artist], names: Sequence[str] = ()) -> None:
    """Puts it below the picture, in as few rows as the width allows."""
    names = names or [str(key.get_label()) for key in keys]
    room = figure.get_figwidth() / (_LETTER_WIDTH * _font_size())
    for rows in range(1, len(keys) + 1):
        columns = [names[at : at + rows] for at in range(0, len(keys), rows)]
        if sum(max(map(len, column)) + 6 for column in columns) <= room:
            break
    figure.legend(keys, names, loc="outside lower center", ncols=len(columns), columnspacing=1.4)


def _font_size() -> float:
    import matplotlib

    return float(matplotlib.rcParams["font.size"])


@contextlib.contextmanager
def laying_out() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        try:
            yield
        except UserWarning:
            raise InputError(
                "This picture's title and labels leave it no room. Pass a larger --size, or a "
                "shorter --title."
            ) from None


# Labels


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def labelled(quantity: str, units: str) -> str:
    units = units.replace(CELSIUS, "°C").replace("°C week", "°C-weeks")
    return printable(f"{quantity} ({units})" if units not in ("", "1") else quantity)


def show_lat(lat: float) -> str:
    lat = round(lat, 4)
    if lat == 0:
        return "0°"
    return f"{lat:g}°N" if lat > 0 else f"{-lat:g}°S"


def show_lon(lon: float) -> str:
    lon = round((lon + 180) % 360 - 180, 4)
    if abs(lon) in (0, 180):
        return f"{abs(lon):g}°"
    return f"{lon:g}°E" if lon > 0 else f"{-lon:g}°W"


def show_years(years: Sequence[object]) -> str:
    return f"{years[0]}" if years[0] == years[-1] else f"{years[0]}-{years[-1]}"


def at_place(lat: float, lon: float) -> str:
    """Gives " at 43°S, 150°E", or nothing for a series that does not say where it is."""
    return "" if math.isnan(lat + lon) else f" at {show_lat(lat)}, {show_lon(lon)}"


# Files

_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": "sstclim"},
    "pdf": {"Creator": "sstclim", "CreationDate": None},
    "svg": {"Creator": "sstclim", "Date": None},
}
_LARGEST_BYTES = 32 << 20  # no picture of ours comes near it
# matplotlib begins its files so. A program that edits or embeds one may keep only our mark.
_PDF_START = b"%PDF-1.4\n%\xac\xdc \xab\xba\n"
_SVG_START = b'<?xml version="1.0" encoding="utf-8" standalone="no"?>\n<!DOCTYPE svg'
# Earlier versions marked nothing. Their PNG files have 130 dots an inch, which is 5118 a metre; the
# PDF files of `plot` have no date; and each picture of `bench` has one of these labels.
_EARLIER_PNG = re.compile(rb"tEXtSoftware\0Matplotlib.{,200}pHYs(\0\0\x13\xfe){2}", re.DOTALL)
_EARLIER_BENCH = re.compile(rb"seconds, whole process|time per input byte, rel|MODEL, not measured")


def save(figure: Figure, picture: Output) -> None:
    """Writes the figure as a PNG, PDF or SVG file, by the ending of its name, marked as ours."""
    content, ending = io.BytesIO(), picture.path.rpartition(".")[2].lower()
    with laying_out():
        figure.savefig(content, format=ending, metadata=_METADATA[ending])
    picture.write(content.getvalue())


def as_gif(figure: Figure, frames: Iterable[object], colours: Sequence[str], dpi: float) -> bytes:
    """Takes a picture of the figure each time that `frames` has changed it.

    All share one palette, of the `colours` and of greys, so that nothing flickers.
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image, ImageColor  # which matplotlib needs itself

    greys = [(level, level, level) for level in range(0, 256, 17)]
    palette = Image.new("P", (1, 1))
    palette.putpalette([part for rgb in (*map(ImageColor.getrgb, colours), *greys) for part in rgb])
    figure.set_dpi(dpi)
    screen: Any = FigureCanvasAgg(figure)

    def pictures() -> Iterator[Image.Image]:
        for _ in frames:
            with laying_out():
                screen.draw()
            figure.set_layout_engine("none")  # the first frame's serves all
            pixels = Image.frombuffer("RGBA", screen.get_width_height(), screen.buffer_rgba())
            yield pixels.convert("RGB").quantize(palette=palette, dither=Image.Dither.NONE)

    rest, content = pictures(), io.BytesIO()
    options = {"duration": _FRAME_MILLISECONDS, "loop": 0, "comment": b"sstclim"}
    next(rest).save(content, "GIF", save_all=True, append_images=rest, **options)
    return content.getvalue()


def _is_our_picture(file: BinaryIO) -> bool:
    content = file.read(_LARGEST_BYTES)
    if content.startswith(b"GIF89a"):
        return b"!\xfe\x07sstclim\0" in content[:1024]  # a comment, after the palette
    if content.startswith(b"\x89PNG"):
        header = content.partition(b"IDAT")[0]
        return b"tEXtSoftware\0sstclim" in header or bool(_EARLIER_PNG.search(header))
    if content.startswith(_SVG_START):
        return b"<dc:title>sstclim</dc:title>" in content or bool(_EARLIER_BENCH.search(content))
    if content.startswith(_PDF_START) and content.count(b"\n%%EOF") == 1:  # notes add a second end
        properties = content.rpartition(b"\nxref\n")[0].rpartition(b" 0 obj\n")[2]
        if b"/Creator (Matplotlib" not in properties:
            return b"/Creator (sstclim)" in properties
        return b"/CreationDate" not in properties or bool(_EARLIER_BENCH.search(_words(content)))
    return False


def _words(pdf: bytes) -> bytes:
    """Gives the text on the first page of a PDF file that matplotlib wrote."""
    try:
        page = zlib.decompressobj().decompress(pdf.partition(b"stream\n")[2], _LARGEST_BYTES)
    except zlib.error:
        return b""
    return b"".join(re.findall(rb"\(((?:\\.|[^\\()])*)\)", page))


PICTURE = Kind("a picture", _is_our_picture)
