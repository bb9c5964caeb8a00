"""Records of loggers, buoys and shore stations, in the layouts that their makers give them."""

import datetime
import gzip
import math
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from archives import date_range, sample_field, write_series

from sstclim.core.errors import InputError
from sstclim.inputs import csv_dates, csv_header
from sstclim.inputs.archive import scan as scan_inputs

START = datetime.datetime(2021, 6, 3, 10, 30)
TIMES = [START + datetime.timedelta(hours=2 * at) for at in range(60)]
READINGS = [(time, round(14 + 3 * math.sin(at / 5), 2)) for at, time in enumerate(TIMES)]
NOONS = [(START + datetime.timedelta(at), value) for at, (_, value) in enumerate(READINGS)]


def daily_means(readings):
    by_day = defaultdict(list)
    for time, value in readings:
        by_day[time.date()].append(value)
    return {day: sum(values) / len(values) for day, values in by_day.items()}


def export(header, row, readings=READINGS, footer=""):
    rows = [
        row.format(t=t, v=f"{v:.2f}", c=f"{v:.2f}".replace(".", ","), n=n, w=f"{v + 4:.1f}")
        for n, (t, v) in enumerate(readings, start=1)
    ]
    return "\n".join([header, *rows, footer])


@pytest.fixture
def scan(tmp_path):
    def scan(content, name="station.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return scan_inputs([str(path)], **options)

    return scan


def means_of(archive):
    return {
        datetime.date.fromordinal(day): file.storage.array[list(steps)].mean()
        + file.layout.decoding.offset
        for day, (file, steps) in archive.locate(archive.days).items()
    }


def doubts(archive):
    """Gives the warnings, other than those that any logger's file may have."""
    return [note for note in archive.notes if not re.search("steps a day|two digits", note)]


SERIAL = "(LGR S/N: 20481234, SEN S/N: 20481234)"
HOBO = f'"#","Date Time, GMT-07:00","Temp, °C {SERIAL}","Batt, V {SERIAL}","Stopped {SERIAL}"'
HOBO_ROW = "{n},{t:%m/%d/%y %I:%M:%S %p},{v},3.41,"
NDBC = (
    "#YY  MM DD hh mm WDIR   PRES  ATMP  WTMP  DEWP  VIS  TIDE\n"
    "#yr  mo dy hr mn degT    hPa  degC  degC  degC  nmi    ft"
)
NDBC_ROW = "{t:%Y %m %d %H %M}  231 1017.3  {w} {v} 999.0 99.0 99.00"
DESCRIPTION = "\n".join(
    [
        "/* DATA DESCRIPTION:",
        'Citation:\t"Temperature at a pier, 2021',
        *(f"Event(s):\tPier_{n}\t2021-06-03\t{n}" for n in range(80)),
        "*/",
    ]
)
EXPORTS = {
    "HOBOware": export(f'"Plot Title: 20481234"\n{HOBO}', HOBO_ROW),
    "HOBOware saved by a spreadsheet": export(
        "Plot Title: pier,,,,\n" + HOBO.replace('"#"', "#"), "{n},{t:%m/%d/%Y %H:%M},{v},3.41,"
    ),
    "HOBOware with the time apart": export(
        f'"#","Date","Time, GMT-07:00","Abs Pres, kPa {SERIAL}","Temp, °C {SERIAL}"',
        "{n},{t:%m/%d/%y,%I:%M:%S %p},121.4,{v}",
    ),
    "HOBOware in German": export(
        f'"Plot-Titel: Steg"\n"Anz.";"Datum Zeit, GMT+01:00";"Temp., °C {SERIAL}";"Batterie, V"',
        "{n};{t:%m.%d.%y %I:%M:%S %p};{c};3,41",
    ).encode("cp1252"),
    "HOBOware in Spanish": export(
        '"N.º","Fecha Tiempo, GMT-05:00","Temp, °C","Intensidad, Lux"',
        "{n},{t:%d/%m/%y %I:%M:%S %p},{v},120.5",
    )
    .replace("AM", "a. m.")
    .replace("PM", "p. m."),
    "HOBOware in French": export(
        '#;"Date Heure, GMT+02:00";"Temp., °C";"Pile, V"', "{n};{t:%d/%m/%y %Hh%Mmin%Ss};{c};3,4"
    ),
    "HOBOware with details beside it": export(HOBO, HOBO_ROW).replace(
        ",\n", ",,,Series: Temp\n", 3
    ),
    "HOBOware with a row of units added": export(f"{HOBO}\n-,-,-,-,-", HOBO_ROW),
    "HOBOware without quotes": export(HOBO.replace('"', ""), HOBO_ROW),
    "HOBOware at Battery Point": export(HOBO.replace("SEN S/N", "LBL: Battery Point"), HOBO_ROW),
    "HOBOware in Finnish": export(
        '"#","Päivä Aika, GMT+02:00","Temp, °C","Akku, V"', "{n},{t:%d.%m.%Y %H.%M.%S},{v},3.2"
    ),
    "a small table above": export(
        "Från;Till;Latitud\n2021-01-01;2021-12-31;58.1\nDatum Tid (UTC);Havstemperatur (°C);;Notis",
        "{t};{v}",
    ),
    "parts by their initials": export("Y,M,D,hour,SST", "{t:%Y,%m,%d,%H},{v}"),
    "HOBOconnect": export(
        "#,Date-Time (PDT),Ch: 1 - Temperature   (°C ),Ch: 2 - Light   (lux),End of File",
        "{n},{t:%m/%d/%Y %H:%M:%S},{v},80.2,",
    ),
    "HOBOmobile": export(
        'Serial Number:20481234 --\n\n"Date Time, GMT -0700","Temp, (*C)","Button Down","EOF"',
        "{t},{v}, , ",
    ),
    "a degree sign spoilt by a spreadsheet": export(HOBO.replace("°", "Â°"), HOBO_ROW),
    "NDBC": export(NDBC, NDBC_ROW),
    "NDBC in real time": export(
        NDBC, "{t:%Y %m %d %H %M}   MM 1017.3  {w} {v}    MM   MM    MM", READINGS[::-1]
    ),
    "NDBC saved by a spreadsheet": re.sub(" +", ",", export(NDBC, NDBC_ROW)),
    "NDBC, two downloads in one file": export(NDBC, NDBC_ROW, READINGS[:30])
    + export(NDBC, NDBC_ROW, READINGS[30:]),
    "NDBC with a column added midway": export(NDBC, NDBC_ROW).replace(" 99.00", "", 20),
    "NDBC's ocean file": export(
        "#YY  MM DD hh mm DEPTH  OTMP   SAL\n#yr  mo dy hr mn     m  degC   psu",
        "{t:%Y %m %d %H %M}   2.0 {v} 33.10",
    ),
    "PANGAEA": export(
        f"{DESCRIPTION}\nEvent\tDate/Time\tDepth water [m]\tTTT [°C]\tTemp [°C] (moored)\tSal",
        "Pier_{n}\t{t:%Y-%m-%dT%H:%M}\t1\t{w}\t{v}\t32.1",
    ),
    "ERDDAP": export(
        "station,longitude,latitude,time,atmp,wtmp,dewp\n"
        ",degrees_east,degrees_north,UTC,degree_C,degree_C,degree_C",
        "46001,-124.3,44.6,{t:%Y-%m-%dT%H:%M:%SZ},{w},{v},NaN",
    ),
    "ERDDAP with units in brackets": export(
        "time (UTC),z (m),air_temperature (degree_Celsius),sea_water_temperature (degree_Celsius),"
        "sea_water_temperature_qc_agg",
        "{t:%Y-%m-%dT%H:%M:%SZ},-1.0,{w},{v},1",
    ),
    "Campbell": export(
        '"TOA5","Pier","CR1000","1234"\n"TIMESTAMP","RECORD","BattV","PTemp_Panel","WaterTemp"\n'
        '"TS","RN","Volts","Deg C","Deg C"\n"","","Smp","Smp","Avg"',
        '"{t}",{n},12.9,{w},{v}',
    ),
    "a description with dates and numbers": export(
        "version,2.4\nstart,2021-06-01 09:00,1\nstop,2021-07-01 09:00,2\nread,2021-07-02,3\n"
        "time,temp",
        "{t} UTC-0700,{v}",
    ),
    "iButton": export("Mission Start: 3 June\n\nDate/Time,Unit,Value", "{t:%d/%m/%y %H:%M},C,{v}"),
    "date and time apart, with spaces": export(
        "Date Time Temp Sal", "{t:%Y-%m-%d %I:%M %p} {v} 33.1"
    ),
    "headings of several words, with spaces": export(
        "Date Time          Air Temp (°C)  Water Temp (°C)", "{t}  {w}  {v}"
    ),
    "parts and a time, with spaces": export("year month day time sst", "{t:%Y %m %d %H:%M} {v}"),
    "a commented header, with spaces": export("# date sal temp", "{t} 33.1 {v}"),
    "year, day and time as a number": export("Year,DOY,hhmm,SST", "{t:%Y,%j,%H%M},{v}"),
    "a date and an hour": export("date,hour,temp", "{t:%Y-%m-%d},{t.hour},{v}"),
    "a date beside its time stamp": export("date,datetime,temp", "{t:%Y-%m-%d},{t},{v}"),
    "parts in German": export(
        "Jahr;Monat;Tag;Stunde;Lufttemperatur;Wassertemperatur [Grad C]",
        "{t:%Y;%m;%d;%H};19,5;{c}",
    ),
    "parts in Spanish": export(
        "Año,Mes,Día,Hora,Temperatura del aire (ºC),Temperatura del agua (grados C)",
        "{t:%Y,%m,%d,%H:%M},{w},{v}",
    ),
    "French": export(
        "Date;Heure;Température de l'air (°C);Température de l'eau (°C)",
        "{t.day} juin 2021;{t:%H:%M};19,5;{c}",
    ),
    "Japanese": export("日時,気温(℃),水温(℃)", "{t.year}年{t.month}月{t.day}日 {t:%H:%M},{w},{v}"),
    "compact times": export("MESS_DATUM;SeaTemperature degC;AirTC", "{t:%Y%m%d%H%M};{v};{w}"),
    "a serial number like a date": export("logger,when,temp", "20210101,{t},{v}"),
    "a zone by name": export("time,temp", "{t} CEST,{v}"),
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_every_export_gives_the_daily_means_of_the_water(scan, layout):
    archive = scan(EXPORTS[layout])
    assert means_of(archive) == pytest.approx(daily_means(READINGS))
    assert (archive.units, doubts(archive)) == ("degree_C", [])


def test_real_exports_have_the_daily_means_of_pandas(outside_data):
    script = Path(__file__).parents[2] / "validation/against_pandas_stations.py"
    done = subprocess.run([sys.executable, script, outside_data], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("pass")) == (0, 4), done.stdout + done.stderr


SHORE = "\n".join(
    [
        '"Pier temperatures, read by hand",,,,,,',
        "Archived,2024-01-05,,,,,",
        *(f'"Flag {n}, with its meaning",,,,,,' for n in range(70)),
        "YEAR,MONTH,DAY,TIME_PST,SURF_TEMP_C,SURF_FLAG,BOT_TEMP_C,,",
    ]
)
JUDGED = {
    "and not BOT_TEMP_C": export(SHORE, "{t:%Y,%m,%d},NaN,{v},0,{w},,", NOONS),
    "WTMP has no units": export("YY MM DD hh ATMP WTMP", "{t:%y %m %d %H} {w} {v}", NOONS),
    "and not temp_min, temp_max": export("date,temp_min,temp,temp_max", "{t},1,{v},{w}", NOONS),
    "and not temp2": export("date,temp,temp2", "{t},{v},{w}", NOONS),
    "Read Vesi .* not Paine": export("Aika,Vesi (°C),Paine", "{t},{v},1013", NOONS),
    "only Air temp, which is not": export("date,Air temp (°C)", "{t},{v}", NOONS),
    "may be the air's": export('#,Date,"Temp, °C","RH, %"', "{n},{t},{v},81", NOONS),
    "column3 has no units": export("#B\tCreated", "{n}\t{t:%d.%m.%Y %H:%M}\t{c}", NOONS),
}


@pytest.mark.parametrize("warning", JUDGED)
def test_a_column_that_is_only_the_likeliest_is_read_with_a_warning(scan, warning):
    archive = scan(JUDGED[warning])
    assert means_of(archive) == pytest.approx(daily_means(NOONS))
    assert any(re.search(warning, note) for note in doubts(archive))


@pytest.mark.parametrize(
    ("headings", "choices"),
    [
        (f'"Temp, °C {SERIAL}","Temp, °C (LGR S/N: 7)"', ("column2", "column3")),
        ("Temperatur,Wassertemperatur", ("Temperatur", "Wassertemperatur")),
        ("Temp 1 m (°C),Temp 5 m (°C)", ("Temp 1 m", "Temp 5 m")),
        ('"Air Temp, °C","Batt, V"', ("Air Temp", "Batt")),
        ("temp_aire,presion", ("temp_aire", "presion")),
        ("1,5", ("1", "5")),
    ],
)
def test_doubtful_columns_are_named_as_variable_takes_them(scan, headings, choices):
    content = export(f"Date,{headings}", "{t},{v},3")
    with pytest.raises(InputError, match="Choose one with --variable") as refusal:
        scan(content)
    assert all(shlex.quote(choice) in str(refusal.value) for choice in choices)
    assert means_of(scan(content, variable=choices[0])) == pytest.approx(daily_means(READINGS))
    assert set(means_of(scan(content, variable=choices[1])).values()) == {3}


@pytest.mark.parametrize("wanted", ["Temp", "temp", "Temp, °C", f"Temp, °C {SERIAL}", "column3"])
def test_variable_takes_a_heading_with_or_without_its_units(scan, wanted):
    archive = scan(EXPORTS["HOBOware"], variable=wanted)
    assert means_of(archive) == pytest.approx(daily_means(READINGS))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (export('#,Date,"Batt, V",Stopped', "{n},{t},3.41,"), "plainly the water's.* Batt"),
        (export("date,battery", "{t},3.41"), "plainly the water's.* battery"),
        (export(HOBO, "{n},{t},,3.41,"), "no value in its column Temp"),
        (export(NDBC, NDBC_ROW.replace("{v}", "999.0")), "no value in its column WTMP"),
        (export(NDBC, NDBC_ROW.replace("{v}", "MM")), "no value in its column WTMP"),
        (export(NDBC, NDBC_ROW).replace("1017.3", "      ", 1), "line 3: .* 11 of 12 columns"),
        (export(HOBO, HOBO_ROW) + export(HOBO.replace("°C", "°F"), HOBO_ROW), "another table"),
        (export("time,unit,value", "{t},C,{v}").replace(",C,", ",F,", 1), "Keep one unit"),
        (gzip.compress(export(NDBC, NDBC_ROW).encode())[:-20], "damaged gzip"),
    ],
    ids=lambda each: str(each)[-20:],
)
def test_no_other_column_stands_in_for_the_water(scan, content, said):
    with pytest.raises(InputError, match=said):
        scan(content)


@pytest.mark.parametrize("mark", ["MM", "999.0", "99.0", "-888.88", "-7999", "-9.99", "-9"])
@pytest.mark.parametrize("heading", ["temp", "temp (°C)", "temp (sensor A)"])
def test_a_sentinel_is_left_out_of_its_days_mean(scan, heading, mark):
    content = export(f"time,{heading}", "{t},{v}").replace("14.00", mark, 1)
    assert means_of(scan(content)) == pytest.approx(daily_means(READINGS[1:]))


@pytest.mark.parametrize(
    ("units", "values", "kept"),
    [("°C", (-7, -9.99, -8), 3), ("°F", (97, 99, 98), 3), ("°F", (60, 99, 999), 1)],
)
def test_a_sentinels_number_is_a_reading_among_its_like(scan, units, values, kept):
    rows = "".join(f"2021-01-0{day},{value}\n" for day, value in enumerate(values, start=1))
    assert np.isfinite([*means_of(scan(f"t,temp ({units})\n{rows}")).values()]).sum() == kept


def test_a_loggers_events_are_no_readings(scan):
    last = TIMES[-1]
    events = [f"61,{last:%m/%d/%y %I:%M:%S %p},,,Logged"] * 2 + [
        f"63,{last:%m/%d/%y} 11:59:00 PM,,"
    ]
    archive = scan(export(HOBO, HOBO_ROW, footer="\n".join(events)))
    assert means_of(archive) == pytest.approx(daily_means(READINGS))


def test_a_heading_may_state_the_order_of_day_and_month(scan):
    archive = scan("Date (dd/mm/yyyy),temp\n01/02/2000,1\n02/02/2000,2\n")
    assert [*means_of(archive)] == [datetime.date(2000, 2, 1), datetime.date(2000, 2, 2)]


def test_the_hour_24_ends_its_day(scan):
    archive = scan("date,time,temp\n2000-01-01,12:00,1\n2000-01-01,24:00,2\n")
    assert means_of(archive) == {datetime.date(2000, 1, 1): 1.5}


def local_night(change, minutes):
    """Gives three days of a clock that goes back an hour at `change`."""
    first = change - datetime.timedelta(hours=30)
    times = [first + datetime.timedelta(minutes=at) for at in range(0, 72 * 60, minutes)]
    local = [time - datetime.timedelta(hours=time >= change) for time in times]
    return [(time, 10 + at % 7 // 2) for at, time in enumerate(local)]


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("change", [(2020, 11, 1, 2), (2021, 4, 4, 3), (2018, 2, 18, 0)], ids=str)
def test_the_hour_that_a_local_clock_repeats_counts_twice(scan, change, minutes):
    readings = local_night(datetime.datetime(*change), minutes)
    for rows in readings, sorted(readings), readings[::-1]:
        archive = scan(export("time,temp", "{t},{v}", rows))
        assert means_of(archive) == pytest.approx(daily_means(readings))


@pytest.mark.parametrize("change", [(2020, 11, 1, 14), (2020, 7, 5, 2)], ids=str)
def test_a_repeat_that_no_clock_change_explains_is_refused(scan, change):
    with pytest.raises(InputError, match="repeats line"):
        scan(export("time,temp", "{t},{v}", local_night(datetime.datetime(*change), 10)))


def test_a_row_that_a_logger_wrote_twice_counts_once(scan):
    archive = scan(export("time,temp", "{t},{v}", READINGS + READINGS[:3]))
    assert means_of(archive) == pytest.approx(daily_means(READINGS))
    assert "3 in all" in doubts(archive)[0]


def two_series(heading, labels, minutes):
    """The second series is 5 degrees colder, and `minutes` later."""
    later = [(t + datetime.timedelta(minutes=minutes), v - 5) for t, v in READINGS]
    first, second = (
        export("", f"{{t}},{label},{{v}}", rows) for label, rows in zip(labels, (READINGS, later))
    )
    return f"time,{heading},temp{second}{first}", later


@pytest.mark.parametrize("minutes", [0, 15])
@pytest.mark.parametrize(
    ("heading", "labels", "listing"),
    [
        ("Depth water [m]", (2, 10), "0: depth 2, 1: depth 10"),
        ("Press [dbar]", (2.1, 10.3), "0: depth 2.1, 1: depth 10.3"),
        ("Gear ID", ("a", "b"), "0: Gear ID a, 1: Gear ID b"),
        ("z", (-1, -2), "0: depth 1, 1: depth 2"),
        ("Tiefe", ("1 m", "20 m"), "0: depth 1, 1: depth 20"),
        ("depth", ("bottom", "surface"), "0: depth bottom, 1: depth surface"),
        ("station_id", (9, 10), "0: station_id 9, 1: station_id 10"),
        ("Site", ("North", "South"), "0: Site North, 1: Site South"),
        ("serial number", (7001, 7002), "0: serial number 7001, 1: serial number 7002"),
        ("Event", ("M1", "M2"), "0: Event M1, 1: Event M2"),
        ("lat,lon", ("10,20", "10,21"), "0: lat 10 lon 20, 1: lat 10 lon 21"),
    ],
)
def test_several_series_are_never_averaged(scan, heading, labels, listing, minutes):
    content, later = two_series(heading, labels, minutes)
    for level in None, 2:
        with pytest.raises(InputError, match=f"{listing}.*--level, from 0 to 1"):
            scan(content, level=level)
    assert means_of(scan(content, level=0)) == pytest.approx(daily_means(READINGS))
    assert means_of(scan(content, level=1)) == pytest.approx(daily_means(later))


@pytest.mark.parametrize(("heading", "labels"), [("anturi", "ab"), ("depth", (0.2, 0.4))])
def test_any_column_may_tell_rows_of_one_time_apart(scan, heading, labels):
    content, later = two_series(heading, labels, 0)
    with pytest.raises(InputError, match=f"1: {heading} {labels[1]}"):
        scan(content)
    assert means_of(scan(content, level=1)) == pytest.approx(daily_means(later))


def test_stations_one_after_the_other_are_not_joined(scan):
    with pytest.raises(InputError, match="0: station A, 1: station B"):
        scan(two_series("station", "AB", 60 * 24 * 30)[0])


def test_a_few_days_with_another_name_are_taken_for_a_misspelling(scan):
    archive = scan(export("date,site,temp", "{t},Pier,{v}", NOONS).replace("Pier", "Peir", 1))
    assert means_of(archive) == pytest.approx(daily_means(NOONS))
    assert "another site than Pier in 1 row" in archive.notes[0]


def test_casts_are_not_averaged_over_their_depths(scan):
    rows = [
        f"2021-06-0{day} 10:{at // 60:02}:{at % 60:02},{at / 10},{20 - at // 30}"
        for day in (1, 2)
        for at in range(100)
    ]
    content = "\n".join(["time,depth,temp", *rows])
    with pytest.raises(InputError, match="--level"):
        scan(content)
    assert set(means_of(scan(content, level=0)).values()) == {20}


@pytest.mark.parametrize(
    ("heading", "label", "warning"),
    [
        ("depth", lambda at: round(5 + math.sin(at), 1), "varies from 4 to 6"),
        ("lat", lambda at: 44.6 + at % 3 / 1000, "varies by 0.002°"),
        ("site", lambda at: "Quai Nord." if at % 2 else "QUAI  NORD", ""),
        ("serial", lambda at: 7001 + at // 25, ""),
        ("Event", lambda at: "" if at % 20 else f"cleaned {at % 40}", ""),
    ],
)
def test_one_sensor_may_move_or_be_replaced(scan, heading, label, warning):
    rows = [f"{t},{label(at)},{v}" for at, (t, v) in enumerate(READINGS)]
    archive = scan("\n".join([f"time,{heading},temp", *rows]))
    assert means_of(archive) == pytest.approx(daily_means(READINGS))
    assert [warning in note for note in doubts(archive)] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("heading", "labels"), [("anturi", "ab"), ("pres", (2, 50)), ("position", ("deep", "top"))]
)
def test_any_column_may_tell_instruments_apart_that_take_turns(scan, heading, labels):
    content, later = two_series(heading, labels, 15)
    with pytest.raises(InputError, match=f"1: {heading} {labels[1]}"):
        scan(content)
    assert means_of(scan(content, level=1)) == pytest.approx(daily_means(later))


def test_depths_that_are_read_by_hand_once_a_day_are_not_averaged(scan):
    row = "{t:%F} 09:00,top,{w}\n{t:%F} 09:10,deep,{v}"
    with pytest.raises(InputError, match="0: where deep, 1: where top"):
        scan(export("time,where,temp", row, NOONS))


@pytest.mark.parametrize(
    ("heading", "label"),
    [
        ("wind", lambda at, time: "NS"[at % 2]),
        ("light", lambda at, time: at % 5),
        ("sun", lambda at, time: "up" if 6 <= time.hour < 18 else "down"),
        ("tunti", lambda at, time: time.hour),
    ],
)
def test_a_column_that_only_changes_through_the_day_divides_nothing(scan, heading, label):
    readings = [(time, 14 + abs(time.hour - 12) / 4) for time in TIMES]
    rows = [f"{time},{label(at, time)},{value}" for at, (time, value) in enumerate(readings)]
    archive = scan("\n".join([f"time,{heading},temp", *rows]))
    assert means_of(archive) == pytest.approx(daily_means(readings))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,time,AM/PM,temp", "{t:%F,%I:%M,%p},{v}"),
        ("time,temp,half", "{t:%F %I:%M},{v},{t:%p}"),
        ("year,month,day,hour,ampm,temp", "{t:%Y,%m,%d,%I,%p},{v}"),
    ],
)
def test_am_and_pm_may_have_a_column_of_their_own(scan, header, row):
    archive = scan(export(header, row))
    assert (means_of(archive), doubts(archive)) == (pytest.approx(daily_means(READINGS)), [])


def test_a_heading_in_kelvin_is_not_taken_for_celsius_in_silence(scan):
    assert "assumed °C" in doubts(scan(export("time,temp_K", "{t},{v}")))[0]


def scan_parts(folder, *contents, ending=".txt", **options):
    for at, content in enumerate(contents):
        (folder / f"part{at}{ending}").write_text(content)
    return scan_inputs([str(folder / "*")], **options)


@pytest.mark.parametrize(("end", "start"), [(27, 27), (40, 20), (60, 20)])
def test_a_day_may_be_split_between_files_or_be_in_both(tmp_path, end, start):
    parts = (export(NDBC, NDBC_ROW, rows) for rows in (READINGS[start:], READINGS[:end]))
    assert means_of(scan_parts(tmp_path, *parts)) == pytest.approx(daily_means(READINGS))


@pytest.mark.parametrize("mark", ["MM", "999.0"])
@pytest.mark.parametrize("blank", range(3))
def test_a_file_without_any_reading_is_like_its_empty_rows(tmp_path, mark, blank):
    thirds = [READINGS[:19], READINGS[19:43], READINGS[43:]]  # each of whole days
    rows = [NDBC_ROW.replace("{v}", mark) if at == blank else NDBC_ROW for at in range(3)]
    archive = scan_parts(tmp_path, *map(export, [NDBC] * 3, rows, thirds))
    expected = daily_means(READINGS) | dict.fromkeys(daily_means(thirds[blank]), math.nan)
    assert means_of(archive) == pytest.approx(expected, nan_ok=True)


def test_files_of_two_loggers_at_once_are_not_averaged(tmp_path):
    later = [(t + datetime.timedelta(minutes=15), v) for t, v in READINGS]
    with pytest.raises(InputError, match=r"both hold 2021-06-03.*run each by itself"):
        scan_parts(tmp_path, export(HOBO, HOBO_ROW), export(HOBO, HOBO_ROW, later))


@pytest.mark.parametrize(("heading", "labels"), [("station", "AB"), ("depth", (1, 30))])
def test_files_of_different_stations_or_depths_are_no_series(tmp_path, heading, labels):
    parts = (
        export(f"time,{heading},temp", f"{{t}},{label},{{v}}", rows)
        for label, rows in zip(labels, (NOONS[:30], NOONS[30:]))
    )
    with pytest.raises(InputError, match=f"is of {heading} {labels[0]} and .* Run each"):
        scan_parts(tmp_path, *parts)


@pytest.mark.parametrize(
    "name", ["a.tab", "a.dat", "a.ocean", "a", "a.log", "a.nc", "a_20210603", ".a", "a.txt.gz"]
)
def test_a_file_that_is_named_may_have_any_ending(scan, name):
    content = EXPORTS["NDBC"].encode()
    archive = scan(gzip.compress(content) if name.endswith(".gz") else content, name)
    assert means_of(archive) == pytest.approx(daily_means(READINGS))


@pytest.mark.parametrize("name", ["a.csv", "a.out"])
def test_netcdf_that_is_named_may_have_any_ending(tmp_path, name):
    write_series(tmp_path / name, sample_field(3), date_range((1991, 6, 1), 3))
    with scan_inputs([str(tmp_path / name)]) as archive:
        assert len(archive.days) == 3


@pytest.mark.parametrize("ending", [".tab", ".txt"])
def test_descriptions_and_logs_beside_the_parts_are_left_out(tmp_path, ending):
    (tmp_path / "README.txt").write_text("Read on 2021-06-09, by boat.\nAsk before use.\n")
    (tmp_path / "run.log").write_text("2021-06-09 10:00 1\n" * 5)
    parts = (export(NDBC, NDBC_ROW, rows) for rows in (READINGS[:27], READINGS[27:]))
    archive = scan_parts(tmp_path, *parts, ending=ending)
    assert means_of(archive) == pytest.approx(daily_means(READINGS))
    assert ["README.txt" in note for note in doubts(archive)] == [True]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("year,month,day,pass,temp", "{t:%Y,%m,%d},day,{v}"),
        ("time,station,temp", "{t},S{n},{v}\n{t},T{n},{v}"),
        ("time,temp", "time,temp\n# date,and time\n{t},{v}"),
    ],
)
def test_the_work_of_reading_grows_as_the_rows_do(scan, monkeypatch, header, row):
    looked_at = []
    for module, name in (csv_dates, "_stamp"), (csv_header, "read_heading"):
        plain = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=plain: looked_at.append(a) or f(*a))

    def work(count):
        looked_at.clear()
        readings = [(START + datetime.timedelta(at), 15) for at in range(count)]
        scan(export(header, row, readings), level=0)
        return len(looked_at)

    assert work(2000) <= 4 * work(500)


def beside(heading, label, readings=NOONS, values="temp"):
    rows = [f"{t},{label(at)},{v}" for at, (t, v) in enumerate(readings)]
    return "\n".join([f"time,{heading},{values}", *rows])


def tide(at, height):
    return round(height * (1 + math.sin(at)) / 2, 1)


READ_BY_THE_FIRST_RELEASE = {
    "a tide gauge in cm": (beside("water_level", lambda at: tide(at, 300), READINGS), READINGS),
    "a daily depth in a great tide": (beside("depth", lambda at: tide(at // 3, 14)), NOONS),
    "observers in shifts": (beside("observer_name", lambda at: "AB"[at % 2], READINGS), READINGS),
    "a renamed station": (beside("site,lat,lon", lambda at: f"S{at // 30},54.2,7.9"), NOONS),
    "a logger's own temperature": (beside("qc", lambda at: at % 2, values="ambient_temp"), NOONS),
    "an anomaly named like a year": (beside("source", lambda _: "A", values="ano"), NOONS),
    "a value named like a month": (export("mes,year,month,day", "{v},{t:%Y,%m,%d}", NOONS), NOONS),
    "the half of the day of high tide": (beside("high", lambda _: "PM", READINGS), READINGS),
    "a tag beside the day": (export("tag,year,month,day,sst", "7,{t:%Y,%m,%d},{v}", NOONS), NOONS),
    "a comment and a title above the header": (
        export("# date,sal,temp\nTime zone,UTC,\ndate,lat,value", "{t},5,{v}", NOONS),
        NOONS,
    ),
    "a title above unnamed dates": (
        export("Buoy,7a\nUnits,degC\nsst,,qc", "{v},{t},1", NOONS),
        NOONS,
    ),
    "a logger's three decimals": (export("date;ambient_temp", "{t};{c}0", NOONS), NOONS),
    "a title that ends in units": (
        export("Buoy 7,west\nTime zone,UTC\nt,value,lat", "{t},{v},5", NOONS),
        NOONS,
    ),
}


@pytest.mark.parametrize("layout", READ_BY_THE_FIRST_RELEASE)
def test_one_series_is_read_whatever_stands_beside_it(scan, layout):
    content, readings = READ_BY_THE_FIRST_RELEASE[layout]
    assert means_of(scan(content)) == pytest.approx(daily_means(readings))


@pytest.mark.parametrize(
    ("heading", "label"),
    [
        ("depth", lambda at: tide(at, 300)),
        ("level", lambda at: at % 3 * 10),
        ("depth,lat,lon", lambda at: f"{('surface', 'bottom')[at // 30]},54.2,7.9"),
    ],
)
def test_depths_that_no_tide_explains_stay_apart_on_days_of_their_own(scan, heading, label):
    with pytest.raises(InputError, match="several places, depths or instruments"):
        scan(beside(heading, label))
