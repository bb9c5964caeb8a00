"""A map of trends: the change in a decade, with dots where it is significant."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from sstclim.core.errors import InputError
from sstclim.core.grid import Block
from sstclim.plots.canvas import labelled, printable, show_years
from sstclim.plots.captions import caption
from sstclim.plots.corals import YEARLY_STRESS
from sstclim.plots.heatwaves import name_of_events, yearly_quantity, yearly_remarks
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
                f"{result.path} has the trends of one cell, which make no map. To see that cell's "
                "years, plot the yearly result that they were fitted to."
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
    change = labelled("change in a decade", "days" if units == "day" else units)
    quantity = yearly_quantity(name, bool(searched.get("cold")))
    if "dhw_max" in held:
        quantity = YEARLY_STRESS[name][0].partition(" (")[0] if name in YEARLY_STRESS else name
    label = f"{printable(quantity)}:\n{change}"
    too_few = Marks(np.isnan(trend) & (years > 0), "black", "under three years")
    panel = Panel("", 10 * trend, too_few, dots=Marks(p < _LEVEL, "black", f"p < {_LEVEL:g}"))
    return draw_maps(title, view, [panel], label, "difference", request.look)
