"""Pictures of results. `draw` chooses among them by the kind of the files.

Importing this package, `request` or `canvas` loads neither NumPy nor matplotlib.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from sstclim.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sstclim.config.analyses import DetectSettings
    from sstclim.plots.request import Request


def draw(request: Request, detection: Callable[[], DetectSettings]) -> Figure:
    """Draws the picture that the files and flags ask for.

    `detection` is called only for temperatures, since no configuration file bears on a result.
    """
    from sstclim.core.files import is_csv
    from sstclim.plots import baselines, canvas, corals, days, heatwaves, objects, tables, trends
    from sstclim.results.kinds import kind_of
    from sstclim.results.labels import (
        ANOMALY,
        AREA,
        BASELINE,
        CATEGORIES,
        DATA,
        DHW,
        EVENTS,
        LABELS,
        RMSE,
        TREND,
        YEARLY,
    )
    from sstclim.results.saved import SavedResult

    if request.look.size or request.look.dpi:
        request.resources.require(canvas.bytes_to_save(request.look))
    files = request.files
    # These flags settle it, as for heatwaveR's tables, which hold a series and its baseline.
    has_baseline = {"--years", "--climatology", "--moving", "--threshold"} & {*request.others}
    kinds = [DATA] if has_baseline else [kind_of(path) for path in files[:3]]
    if set(kinds) <= {DATA}:
        return heatwaves.events_picture(request, detection())
    if set(kinds) == {RMSE}:
        return baselines.reported_rmse_picture(request)
    if kinds == [BASELINE, BASELINE] and request.day:
        return baselines.difference_picture(request)
    if kinds == [BASELINE, BASELINE]:
        return baselines.measured_rmse_picture(request)
    if len(kinds) > 1:
        raise InputError(
            f"{', '.join(files[:3])} make no one picture. Give one result, two baselines, "
            "RMSE_*.txt files, or temperatures with --point; their baseline goes after "
            "--climatology."
        )
    pictures = {
        BASELINE: baselines.baseline_picture,
        EVENTS: tables.lollipop_picture,
        AREA: tables.area_picture,
        TREND: trends.trend_picture,
        YEARLY: heatwaves.yearly_picture,
        CATEGORIES: days.day_picture,
        ANOMALY: days.anomaly_picture,
        DHW: corals.stress_picture,
        LABELS: objects.objects_picture,
    }
    if kinds[0] not in pictures:
        raise InputError(
            f"{files[0]} holds {kinds[0]}, which cannot be drawn. Plot the --yearly or "
            "--categories file of `sstclim detect`, its input with --point, or the "
            "--labels file of `sstclim track`."
        )
    if kinds[0] in (YEARLY, TREND) and is_csv(files[0]):
        raise InputError(
            f"{files[0]} is a table of one cell's {'years' if kinds == [YEARLY] else 'trends'}, "
            "which cannot be drawn. Plot a file that was written with `--yearly NAME.nc`."
        )
    if kinds == [YEARLY]:
        with SavedResult(files[0]) as result:
            if "dhw_max" in result.names:
                pictures[YEARLY] = corals.yearly_stress_picture
    return pictures[kinds[0]](request)


def animate(request: Request) -> bytes:
    """Gives a GIF file."""
    from sstclim.plots import objects
    from sstclim.results.kinds import kind_of
    from sstclim.results.labels import LABELS

    if len(request.files) != 1 or kind_of(request.files[0]) != LABELS:
        raise InputError(
            "Only the --labels file of `sstclim track` makes a GIF. Name one, or write NAME.png."
        )
    return objects.objects_animation(request)
