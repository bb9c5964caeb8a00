"""A map of trends: the change in a decade, with dots where it is significant."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from sstclim.core.errors import InputError
from sstclim.core.grid import Block
from sstclim.plots.canvas import labelled, show_years
from sstclim.plots.captions import caption
from sstclim.plots.heatwaves import name_of_events, yearly_label, yearly_remarks
from sstclim.plots.maps import Marks, Panel, draw_maps
from sstclim.plots.request import MAP, Request
from sstclim.plots.view import Floats, fit_view, gather
from sstclim.results.labels import TREND
from sstclim.results.saved import SavedResult

_LEVEL = 0.05
_METHODS = {"ols": "least squares", "sen": "Theil-Sen slope"}


def trend_picture(request: Request) -> Figure:
    request.allow("a map of trends", "field", *MAP)
    with SavedResult(request.files[0], TREND) as result:
        held = [name.removesuffix("_trend") for name in result.names if name.endswith("_trend")]
        usual = "days" if "days" in held or not held else held[0]
        name = (request.field or usual).removesuffix("_trend")
        if name not in held:
            raise InputError(
                f"{result.path} has no trend of {name}. Pass --field {', '.join(held)}."
            )
        if result.grid.cells == 1:
            raise InputError(
                f"{result.path} has one cell, which makes no map. Plot its yearly maps instead."
            )
        fields = [result.field(f"{name}_{ending}") for ending in ("trend", "p", "years")]
        view = fit_view(request, result.path, result.grid, fields, panels=2)

        def read(block: Block) -> Floats:
            return np.stack([field.read(block) for field in fields])

        trend, p, years = gather(request, fields, read, result.grid, view.cells, 3)

    settings = result.provenance.settings or {}
    searched = settings.get("yearly")
    if not (isinstance(searched, dict) and isinstance(settings.get("years"), list)):
        raise result.malformed("it does not say what its trends are of")
    subject = "Heat stress on corals" if "dhw_max" in held else "Yearly maps"
    if "cold" in searched:
        subject = name_of_events(bool(searched["cold"]), bool(searched.get("marine", True)))
    method = _METHODS.get(str(settings.get("method")), "")
    title = (
        f"{subject}: the trend over {show_years(settings['years'])}\n"
        f"{caption(result.path, *yearly_remarks(searched), method)}"
    )
    units = fields[0].units.removesuffix("year-1").strip()
    change = labelled("Change in a decade", "days" if units == "day" else units)
    label = f"{change}:\n{yearly_label(name)}"
    too_few = Marks(np.isnan(trend) & (years > 0), "black", "under three years")
    panel = Panel("", 10 * trend, too_few, dots=Marks(p < _LEVEL, "black", f"p < {_LEVEL:g}"))
    return draw_maps(title, view, [panel], label, "difference", request.look)
