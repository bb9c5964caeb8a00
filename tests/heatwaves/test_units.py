import numpy as np
from archives import date_range, write_series


def test_a_day_in_kelvin_among_unitless_days_is_refused_with_a_saved_baseline_too(command):
    dates = date_range((1991, 6, 1), 8)
    values = np.full((8, 2, 3), 20.0)
    write_series("base.nc", values, dates, {"units": "degC"})
    command("base.nc", "--window", 1, "--precision", "exact", "-o", "baseline.nc")
    values[5] += 273.15
    write_series("new.nc", values, dates, {"units": ""})
    refused = command("detect", "new.nc", "--climatology", "baseline.nc", "-o", "e.csv", status=2)
    assert "new.nc has a day that looks like kelvin" in refused.stderr
