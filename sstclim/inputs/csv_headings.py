"""What a column's heading says: its name, its units, and whether it is the water's temperature.

The patterns match keys: words in lower case and without accents, joined by `_`. They know English,
German, Dutch, French, Spanish, Portuguese, Italian and the Scandinavian languages.
"""

from __future__ import annotations

import enum
import re
import unicodedata
from typing import NamedTuple

from sstclim.inputs.units import is_temperature_unit


def _word(choices: str) -> str:
    return rf"(?<![a-z])(?:{choices})(?![a-z])"


# These match a whole key. Of several columns of dates, the one whose name comes first is read.
DATE_NAMES = (
    *("t", "date", "time", "datetime", "date_time", "timestamp", "datum", "fecha", "day"),
    *("data", "dato", "zeit", "datum_zeit", "date_heure", "fecha_hora", "fecha_tiempo"),
)
_ZONE = r"(?:_(?:utc|gmt|local|lst|[a-z]{1,2}[sd]t))?"
YEAR = re.compile(rf"(year|yr|yyyy|yy|jahr|jaar|annee|ano|anno|ar|年){_ZONE}")
MONTH = re.compile(rf"(month|mon|mo|mm|monat|maand|mois|mes|mese|manad|maned|月){_ZONE}")
DAY_OF_MONTH = re.compile(rf"(day|dy|dd|tag|dag|jour|dia|giorno|日){_ZONE}")
DAY_OF_YEAR = re.compile(r"doy|yday|jday|day_?of_?year|year_?day|julian_?day")
HOUR = re.compile(rf"(hour|hr|hh|stunde|uur|heure|hora|ora){_ZONE}")
MINUTE = re.compile(r"mm|mn|mi|min|minute|minuto|minuut")
SECOND = re.compile(r"ss|sec|second|sekunde|seconde|segundo")
CLOCK = re.compile(
    r"([a-z]+_)?(time|datetime|timestamp|hhmm|hour_minute|(uhr)?zeit|tijd|tid|tiempo)(_\w+)?"
)
LATITUDE = re.compile(r"lat|latitude?")
LONGITUDE = re.compile(r"lon|long|longitude?")
_DEPTH = re.compile(
    r"((sensor|instrument|nominal|sample|logger|water|mess|mat)_?)?"
    r"(depth|deph|z|zlev|level|altitude|tiefe|diepte|profond(eur|ita)|profundidade?|djup|dybde)"
    r"(_(water|m|meters|metres|ft))?"
)
_IDENTIFIER = r"(_?(id|name|code|no|nr|number|label|sn|serial|serial_number|index))?"
STATION = re.compile(
    r"(station|stn|site|location|buoy|platform|mooring|standort|lieu|estacion|sitio|estacao"
    rf"|stazione|stasjon){_IDENTIFIER}"
)
INSTRUMENT = re.compile(
    rf"(instrument|sensor|serial|s_?n|logger|device|probe|gear|deployment|event){_IDENTIFIER}"
    r"|(?!observer|operator|recorder|collector|sampler|analyst|user)(\w+_)?(id|name|serial)"
)
# Of the names of a depth, these are also those of the tide's height, in any units.
TIDE = re.compile(r"(water_?)?(level|altitude)(_\w+)?")
UNITS = re.compile(r"units?")
# These hold no values, unless nothing else does.
ROW_LABEL = re.compile(r"|unnamed_0|x|index|id|depth|zlev|altitude")

# These match anywhere in a key.
_PLAIN_TEMPERATURE = re.compile(r"(^|_)(sst|tos|thetao|w?temp|temperatur[ea]?)($|_)")
_TEMPERATURE = re.compile(
    r"temperat|temp[cfk]?(?![a-z])|水温|温度|температура|"
    + _word("sst|tos|thetao|[wo]tmp|tsm|tsw|tw|twater|t_(water|sea|eau|agua)|(water|sea)_t")
)
_WATER = re.compile(
    r"water|wasser|vatten|vann|ocean|水|воды|"
    + _word("sea(temp[a-z]*)?|sst|tos|thetao|w?temp_w|wtemp|[wo]tmp|tsm|eau|agua|acqua|mer|mare?")
)
_AROUND_THE_SENSOR = "ambient|internal"  # which in a sunken logger is the water
_ELSEWHERE = re.compile(
    rf"{_AROUND_THE_SENSOR}|luft|lucht|atmos|dew_?p|taup|chill|bulb|panel|cpu|気温|气温|воздух|"
    + _word("t?air(t[a-z]*)?|tempair|aire|aria|ar|atmp|atemp|ttt|t2m|tas|dew|rosee|rocio|soil")
)
_BATTERY = re.compile(_word("volts?|voltage|v?batt?(v|er[a-z]*)?|akku|(batterie)?spannung"))
_DERIVED = re.compile(r"anom|bias|diff|std|uncert|flag|quality|clim|error|" + _word("err|sd|qc|qf"))
_NOT_THE_USUAL = re.compile(
    _word("t?(min|max)(im[a-z]+|temp)?|bot|bott?om|btm|boden|grund|fond|fondo|fundo|count|n")
)
_HUMIDITY = re.compile(r"humid|feuchte|dew_?p|taup|" + _word("rh"))
_REMARK = re.compile(r"[:=]|^[\d.]+ ?c?m$|^(daily )?(mean|avg|average)$|surface")

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_OTHER_UNITS = re.compile(r"m?v|volts?|%|lux|[hk]pa|mbar|psi|m|m/s|mg/l|[muµμ]s/cm|ppt|psu|utc")
_LONGEST_HEADING = 500


class Meaning(enum.Enum):
    WATER = enum.auto()  # a temperature, of nothing else than the water
    WATER_OTHERWISE = enum.auto()  # but a minimum, say, or at the bottom
    TEMPERATURE = enum.auto()  # by its units, or a bare T or `water`
    ELSEWHERE = enum.auto()  # the temperature of the air, say, or inside the logger
    BATTERY = enum.auto()
    UNKNOWN = enum.auto()


class Heading(NamedTuple):
    text: str  # as written
    name: str  # without units and remarks
    units: str  # as written; empty if they are not
    key: str  # of the name, up to a comma
    words: str  # the key of the whole text

    @property
    def meaning(self) -> Meaning:
        name = _key(self.name)
        if _BATTERY.search(name) or self.units.lower() in ("v", "mv", "volt", "volts"):
            return Meaning.BATTERY
        if _DERIVED.search(name):
            return Meaning.UNKNOWN
        if _ELSEWHERE.search(self.words):
            return Meaning.ELSEWHERE
        if _TEMPERATURE.search(name):
            is_usual = not (_NOT_THE_USUAL.search(name) or _DERIVED.search(self.words))
            return Meaning.WATER if is_usual else Meaning.WATER_OTHERWISE
        if is_temperature_unit(self.units) or self.key in ("t", "t_c", "water", "sea"):
            return Meaning.TEMPERATURE
        return Meaning.UNKNOWN

    @property
    def is_water_temperature(self) -> bool:
        return self.meaning in (Meaning.WATER, Meaning.WATER_OTHERWISE)

    @property
    def may_be_of_the_water(self) -> bool:
        """Says whether it is a logger's own temperature, with no other word against the water."""
        rest = re.sub(_AROUND_THE_SENSOR, "", self.words)
        is_own = self.meaning is Meaning.ELSEWHERE and not _ELSEWHERE.search(rest)
        return is_own and self.is_plain_temperature

    @property
    def is_plain_temperature(self) -> bool:
        """Says whether a word such as `temp` or `sst` stands by itself in the name."""
        return bool(_PLAIN_TEMPERATURE.search(re.sub(r"[\s.,-]+", "_", self.name.lower())))

    @property
    def names_the_water(self) -> bool:
        return bool(_WATER.search(self.words))

    @property
    def is_depth(self) -> bool:
        return bool(_DEPTH.fullmatch(self.key)) or self.units.lower() in ("dbar", "db", "decibar")

    @property
    def follows_the_temperature(self) -> bool:
        """Says whether it is a temperature itself, or a flag or a statistic."""
        is_temperature = self.meaning not in (Meaning.UNKNOWN, Meaning.BATTERY)
        return is_temperature or bool(_DERIVED.search(self.words))

    @property
    def is_humidity(self) -> bool:
        return bool(_HUMIDITY.search(self.words))


def read_heading(text: str, below: str = "") -> Heading:
    """Takes a heading apart. `below` is its cell in a row of units."""
    short = text[:_LONGEST_HEADING]
    name = re.split(r"(?<=.)[(\[]", short, maxsplit=1)[0].strip()
    bracketed = [each.strip() for each in _BRACKETS.findall(short, len(name))]
    if not bracketed:
        name = short
    before, _, after = (each.strip() for each in name.rpartition(","))
    if before and is_unit(after):
        name, bracketed = before, [after, *bracketed]

    labels = [*bracketed, below.strip("()[] ")]
    # The scale may be one of several remarks, as in [ITS-90, deg C], or end the name.
    parts = [part.strip() for label in labels for part in re.split("[,;]", label)]
    ending = re.search(r"([°º˚] ?|(?<![a-z])(deg|grad)[a-z]*[ ._]*)[a-z]+$|[℃℉]$", name.lower())
    scales = filter(is_temperature_unit, [*parts, name[ending.start() :] if ending else ""])
    others = (label for label in labels if label and not _is_remark(label))
    units = next(scales, "") or next(others, "")
    return Heading(text, name, units, _key(name.partition(",")[0]), _key(short))


def is_unit(text: str) -> bool:
    return is_temperature_unit(text) or bool(_OTHER_UNITS.fullmatch(text.lower()))


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _is_remark(label: str) -> bool:
    """Tells a serial number, a depth or `(water)` from units."""
    key = _key(label)
    patterns = (_WATER, _ELSEWHERE, _NOT_THE_USUAL)
    return bool(_REMARK.search(label.lower())) or any(each.fullmatch(key) for each in patterns)


def _key(text: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", without_accents(text))
    return re.sub(r"[\W_]+", "_", parted.lower()).strip("_")
