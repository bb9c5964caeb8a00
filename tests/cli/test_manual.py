"""The examples in the scientists' pages of the manual, and the links of all pages.

A page's `sh` and `python` blocks are run in order, in a folder that holds only the inputs. Its
`text` blocks quote what the commands say of the real records.
"""

import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray
from archives import date_range, write_series
from heatwave_cases import read_table, read_variables
from region_cases import polygon, write_geojson

ROOT = Path(__file__).parents[2]
PAGES = (
    *("tutorial", "recipes", "baselines", "heatwaver", "method", "heatwaves", "anomalies"),
    *("corals", "trends", "tracking", "regions", "missing", "inputs", "stations", "levels", "zarr"),
    *("outputs", "commands", "configuration", "validation", "large-jobs", "plots", "python"),
)
DAYS = np.arange("1982-01-01", "2017-01-01", dtype="datetime64[D]")
STARTS = np.arange(30, len(DAYS), 120)  # of the heatwaves, which last five days


def blocks(page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M)


def commands(block):
    for line in block.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        assert program == "sstclim"
        yield arguments


def write_rows(path, heading, days, values, ending=""):
    rows = (f"{day},{value}{ending}\n" for day, value in zip(days.astype(str), values))
    path.write_text(f"{heading}\n{''.join(rows)}")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Days alternate between 14 and 16 °C, so only the planted runs can pass a threshold."""
    folder = tmp_path_factory.mktemp("inputs")
    series = 14 + 2.0 * (np.arange(len(DAYS)) % 2)
    series[STARTS[:, None] + np.arange(5)] = 25
    grid = np.tile(series.astype("f4")[:, None, None], (1, 6, 6))
    axes = {"lat": np.linspace(-44, -39, 6), "lon": np.linspace(148, 153, 6)}
    write_series(folder / "oisst/sst.nc", grid, date_range((1982, 1, 1), len(DAYS)), **axes)
    (folder / "coraltemp").symlink_to("oisst")
    with xarray.open_dataset(folder / "oisst/sst.nc") as sea:
        (folder / "glorys").mkdir()
        column = sea.isel(lat=[0], lon=[0]).expand_dims(depth=[0.5, 10.0], axis=1)
        column.depth.attrs["units"] = "m"
        column.rename(sst="thetao").to_netcdf(folder / "glorys/thetao.nc")
    for name in "series.csv", "sst_WA.csv", "reef.csv":
        write_rows(folder / name, "t,temp", DAYS, series)
    write_rows(folder / "mooring.csv", "t,temp,temp_qc", DAYS, series, ending=",1")
    gap = STARTS[50] + 2
    write_rows(folder / "buoy.csv", "t,temp", np.delete(DAYS, gap), np.delete(series, gap))
    write_geojson(
        folder / "park.geojson", polygon([[149, -44], [152, -44], [150, -41], [149, -44]])
    )
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run_and_find_the_planted_heatwaves(command, inputs, page):
    given = {each.name: each for each in inputs.iterdir()}
    if page in ("anomalies", "plots", "python"):
        given["tasman.nc"] = inputs / "oisst/sst.nc"
    for name, path in given.items():
        if page != "recipes" or name != "series.csv":  # they extract their own
            Path(name).symlink_to(path)
    if page == "plots":
        pytest.importorskip("cartopy")
    if page in ("zarr", "python"):
        pytest.importorskip("zarr")
        with xarray.open_dataset("oisst/sst.nc") as sea:
            sea.to_zarr("sst.zarr")

    assert blocks(page)
    names = {}
    for language, block in blocks(page):
        if language == "yaml":
            Path("sstclim.yaml").write_text(block)
        elif language == "python":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "1 day is absent")  # from buoy.csv
                exec(block, names)
        elif language == "sh":
            for arguments in commands(block):
                warned = command(*arguments).stderr
                assert "1 day is absent" in warned if "buoy.csv" in arguments else not warned
                if "-o" in arguments:
                    assert Path(arguments[arguments.index("-o") + 1]).stat().st_size
                if "events.csv" in arguments:
                    found = {event["date_start"] for event in read_table("events.csv")}
                    assert found <= set(DAYS[STARTS].astype(str))
                    assert len(found) > 100


def run_on_real_records(command, outside_data, page):
    """Runs a page's commands, but for its pictures, and checks what it quotes of their words."""
    Path("oisst").mkdir()
    Path("oisst/sst.nc").symlink_to(outside_data / "oisst_tasman_1982_2016.nc")
    Path("reef.csv").symlink_to(outside_data / "analysis/crw_uva_sst.csv")
    Path("buoy.csv").symlink_to(outside_data / "series/sst_WA.csv")
    said = ""
    for language, block in blocks(page):
        if language == "sh":
            said = "".join(command(*each).stdout for each in commands(block) if each[0] != "plot")
        elif language == "text":
            assert block.strip() in said


def test_the_tutorial_quotes_the_real_result(command, outside_data):
    run_on_real_records(command, outside_data, "tutorial")
    assert len(read_table("events.csv")) == 77_122


def test_the_recipes_quote_the_real_results(command, outside_data):
    run_on_real_records(command, outside_data, "recipes")
    worst = max(read_table("area.csv"), key=lambda day: float(day["share"]))
    assert (worst["date"], round(float(worst["share"]), 2)) == ("2016-03-06", 0.91)
    gained = 10 * read_variables("trend.nc")["days_trend"]
    assert (round(np.nanmin(gained)), round(np.nanmax(gained))) == (4, 36)
    (days,) = (row for row in read_table("trend.csv") if row["field"] == "days")
    assert (round(float(days["trend"]), 1), round(float(days["error"]), 1)) == (3.4, 1.6)
    largest = max(read_table("objects.csv"), key=lambda row: float(row["area_days_km2"]))
    quoted = largest["id"], largest["date_start"], largest["date_end"]
    assert quoted == ("106", "2015-09-09", "2016-05-12")


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "validation/README.md"):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
