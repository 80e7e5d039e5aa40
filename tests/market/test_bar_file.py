"""Every form of file gives the bars of the clean one, or stops with the cause."""

import gzip
import io
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trader.errors import InputError
from trader.market import table as table_limits
from trader.market.bar_file import DataSettings, read_bar_file, read_bars, symbol_from_name
from trader.market.bars import COLUMNS, Timeframe, iso_time
from trader.market.export import write_bars
from trader.market.generated import generate_market

BARS = generate_market("noise", start="2024-01-11", end="2024-01-16")[0]
HEADER = "time,open,high,low,close,tick_volume,spread"
ISO = "{t:%Y-%m-%d %H:%M:%S}"
OHLC = "{o},{h},{l},{c}"
ROW = ISO + "," + OHLC + ",{v},{s}"


def lines_of(header=HEADER, row=ROW, bars=BARS):
    lines = [header] if header else []
    for time, *prices, volume, spread in zip(*(getattr(bars, name).tolist() for name in COLUMNS), strict=True):
        fields = dict(zip("ohlc", (f"{price:.5f}" for price in prices), strict=True))
        moment, serial = datetime.fromtimestamp(time, UTC), time / 86400 + 25569
        lines.append(row.format(t=moment, epoch=time, serial=serial, v=int(volume), s=int(spread), **fields))
    return lines


def text_of(*arguments):
    return "\n".join(lines_of(*arguments)) + "\n"


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return content.getvalue()


def with_row(number, text):
    lines = lines_of()
    lines[number - 1] = text
    return "\n".join(lines) + "\n"


def assert_same(bars, expected=BARS, columns=COLUMNS):
    assert bars.timeframe == expected.timeframe
    for name in columns:
        np.testing.assert_array_equal(getattr(bars, name), getattr(expected, name), name)


@pytest.fixture
def save(tmp_path):
    def save(content, name="bars.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


CLEAN = text_of()
FIFTH = lines_of()[4]
EXPORT_HEADER = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"
EXPORT_ROW = "{t:%Y.%m.%d}\t{t:%H:%M:%S}\t{o}\t{h}\t{l}\t{c}\t{v}\t999\t{s}"
WHOLE_FORMS = {
    "terminal export": text_of(EXPORT_HEADER, EXPORT_ROW),
    "export with spaces": text_of(EXPORT_HEADER, EXPORT_ROW).replace("\t", "  "),
    "export without header": text_of("", EXPORT_ROW),
    "export in one cell": "".join(f'"{line}"\n' for line in lines_of(EXPORT_HEADER, EXPORT_ROW)),
    "export with a total": text_of(EXPORT_HEADER, EXPORT_ROW) + "Total\t\t1\t2\t3\t4\t5\t6\t7\n",
    "copy_rates": text_of("," + HEADER + ",real_volume", "7,{epoch}," + OHLC + ",{v},{s},999"),
    "copy_rates without header": text_of("", "{epoch}," + OHLC + ",{v},{s},999"),
    "milliseconds": text_of(HEADER, ROW.replace(ISO, "{epoch}000")),
    "serial days": text_of(HEADER, ROW.replace(ISO, "{serial:.5f}")),
    "US dates": text_of(HEADER, ROW.replace(ISO, "{t.month}/{t.day}/{t.year} {t:%I:%M %p}")),
    "short years": text_of(HEADER, ROW.replace(ISO, "{t:%d/%m/%y %H:%M}")),
    "month names": text_of(HEADER, ROW.replace(ISO, '"{t:%a, %b %d, %Y %H:%M}"')),
    "midnight as a date": CLEAN.replace(" 00:00:00", ""),
    "compact": text_of("date," + HEADER, ROW.replace(ISO, "{t:%Y%m%d},{t.hour}0000")),
    "a date beside the time": text_of("date," + HEADER, "{t:%Y-%m-%d}," + ROW),
    "spaces in the time too": CLEAN.replace(",", " "),
    "column order": text_of("SPREAD|Close |Note|Low|High|Open|Tick Volume|Time", "{s}|{c}|x|{l}|{h}|{o}|{v}|" + ISO),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "".join('"' + line.replace(",", '";"') + '"\n' for line in lines_of())
    .replace(".", ",")
    .replace(";", ","),
    "thousands": text_of(HEADER, ROW.replace("{v}", '"{v:,}"')),
    "title and units": "Prices, hourly\n\n" + CLEAN.replace("spread\n", "spread\n,USD,USD,USD,USD,ticks,points\n"),
    "empty rows": CLEAN.replace(FIFTH, FIFTH + "\n\n  \n,,,,,,") + "\n\n",
    "joined files": "\n".join(lines_of(bars=BARS[:40]) + lines_of(bars=BARS[30:])),
    "newest first": text_of(HEADER, ROW, BARS[::-1]),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-8 with a mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows Spanish": CLEAN.replace("high,low,close", "Máximo,Mínimo,Último").encode("cp1252"),
    "Windows Russian": CLEAN.replace("time,open,high,low,close", "Дата,Откр.,Макс.,Мин.,Цена").encode("cp1251"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(bars_csv=CLEAN, report_txt="No gaps"),
}
PRICE_FORMS = {
    "MT4": text_of("", "{t:%Y.%m.%d},{t:%H:%M}," + OHLC + ",{v}"),
    "save as": text_of("", "{t:%Y.%m.%d %H:%M}," + OHLC + ",{v},0").encode("utf-16"),
    "FileWrite": text_of("symbol,time,open,high,low,close", "EURUSD,{t:%Y.%m.%d %H:%M}," + OHLC),
    "symbols and a total": text_of("symbol," + HEADER, "eurusd ," + ROW).replace("eurusd ", "EURUSD", 1)
    + "Total,,1,2,3,4,5,6\n",
    "HistData": text_of("", "{t:%Y%m%d %H%M%S};{o};{h};{l};{c};0"),
    "Dukascopy": text_of("Gmt time,Open,High,Low,Close,Volume", "{t:%d.%m.%Y %H:%M:%S}.000," + OHLC + ",{v}.5"),
    "Dukascopy local": text_of("Local time,Open,High,Low,Close", "{t:%d.%m.%Y %H:%M:%S}.000 GMT+0200," + OHLC),
    "TradingView": text_of("time,open,high,low,close,Plot,Plot", "{t:%Y-%m-%dT%H:%M:%S}Z," + OHLC + ",NaN,0"),
    "Yahoo": text_of("Date,Open,High,Low,Close,Adj Close,Volume", ISO + "," + OHLC + ",9,0")
    + "2024-01-16,null,null,null,null,null,null\n",
    "yfinance": text_of("Price,Close,High,Low,Open\nTicker,X,X,X,X\nDatetime,,,,", ISO + ",{c},{h},{l},{o}"),
    "Investing": text_of("Date,Price,Open,High,Low,Vol.,Change %", ISO + ",{c},{o},{h},{l},4.5K,0.1%", BARS[::-1]),
    "unnamed last column": text_of("Time,Open,High,Low,Close,Volume", ROW),
    "bid and ask": text_of("date,askclose,bidopen,bidclose,bidhigh,bidlow", ISO + ",2,{o},{c},{h},{l}"),
}
REFUSALS = {
    "is empty": "\n\n",
    "header but no bars": HEADER + "\n",
    "not text": bytes(range(256)) * 20,
    "no bars in its first 100 rows": "Dear trader,\nhere are your bars.\n",
    "mixes spaces with another separator": text_of(HEADER, ROW).replace(",", " ").replace("\n", ",x\n"),
    "has no low column": CLEAN.replace("low", "depth"),
    "has no open column": "time,bid,ask,last,volume\n2024-01-02 10:00:01,1.1,1.2,0,0\n",
    "several columns are called 'close'": CLEAN.replace("spread", "close"),
    "row 5: the high is below the low": with_row(5, "2024-01-11 03:00:00,1.1,1.09,1.11,1.1,1,1"),
    "row 5: the open is missing": with_row(5, "2024-01-11 03:00:00,,1.11,1.09,1.1,1,1"),
    "row 5: the open '#REF!' is not a number": with_row(5, "2024-01-11 03:00:00,#REF!,1.11,1.09,1.1,1,1"),
    "row 5: the high is not a possible price": with_row(5, "2024-01-11 03:00:00,1.1,inf,1.09,1.1,1,1"),
    "row 5: the low is not a possible price": with_row(5, "2024-01-11 03:00:00,1.1,1.11,0,1.1,1,1"),
    "row 5: the open or close is far outside": with_row(5, "2024-01-11 03:00:00,1.1,1.101,1.099,1.2,1,1"),
    "row 5: the spread is -1": with_row(5, "2024-01-11 03:00:00,1.1,1.11,1.09,1.1,1,-1"),
    "to 1100 in row 5": with_row(5, "2024-01-11 03:00:00,1100,1101,1099,1100,1,1"),
    "row 5 has more cells": with_row(5, "2024-01-11 03:00:00,1.1,1.11,1.09,1.1,1,234,8"),
    "row 5 has fewer cells": with_row(5, "2024-01-11 03:00:00,1.1,1.11,1.09,1.1,8"),
    "row 5 has prices but no time": with_row(5, ",1.1,1.11,1.09,1.1,1,1"),
    "row 5: '2024-02-30' is not a date": with_row(5, "2024-02-30 03:00:00,1.1,1.11,1.09,1.1,1,1"),
    "row 5: '25:00:00' is not a date or time": with_row(5, "2024-01-11 25:00:00,1.1,1.11,1.09,1.1,1,1"),
    "row 5: .* not on a whole minute": with_row(5, "2024-01-11 03:00:07,1.1,1.11,1.09,1.1,1,1"),
    "row 5: .* is not a date or time": with_row(5, FIFTH.replace(",", ";")),
    "row 5 .* spell dates differently": with_row(5, "11/01/2024 03:00,1.1,1.11,1.09,1.1,1,1"),
    "row 5 is a header with its columns in another order": with_row(5, "time,close,high,low,open,tick_volume,spread"),
    "in row 5 is never closed": with_row(5, '"' + FIFTH),
    "rows 5 and 74 .* --duplicates first": CLEAN + FIFTH[:-1] + "9\n",
    "row 2 has more cells": CLEAN.replace(".", ","),
    "row 73, is cut off": CLEAN[:-12],
    "last line, row 73, is cut off": text_of("time,open,high,low,close", ISO + "," + OHLC)[:-2],
    "columns were swapped|far outside|below the low": text_of("", ISO + ",{o},{c},{h},{l}"),
    "row 73 is of 'B'": text_of("symbol," + HEADER, "A," + ROW, BARS[:-1]) + text_of("", "B," + ROW, BARS[-1:]),
    "no MetaTrader timeframe": text_of(HEADER, ROW, BARS[:48:5]),
    "archive is damaged": gzip.compress(CLEAN.encode())[:-20],
    "holds 2 files": zipped(a_csv=CLEAN, b_csv=CLEAN),
    "Save the sheet as CSV": zipped(**{"xl/workbook_xml": ""}),
    "Parquet file is damaged": b"PAR1 and no more",
    "the limit is 500": text_of(HEADER + ",x" * 500, ROW + ",0" * 500),
    "nearly all of its rows are empty": CLEAN + "\n" * 200_000,
}


@pytest.mark.parametrize("form", WHOLE_FORMS)
def test_forms_that_hold_every_column(save, form):
    assert_same(read_bars(save(WHOLE_FORMS[form])))


@pytest.mark.parametrize("form", PRICE_FORMS)
def test_vendors_forms(save, form):
    assert_same(read_bar_file(save(PRICE_FORMS[form]), DataSettings()).bars, columns=COLUMNS[:5])


@pytest.mark.parametrize("message", REFUSALS)
def test_a_wrong_file_is_refused_with_its_cause(save, message):
    with pytest.raises(InputError, match=message):
        read_bars(save(REFUSALS[message]))


@pytest.mark.parametrize("times", ["index", "zoned", "epoch", "text"])
def test_parquet(tmp_path, times):
    table = pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"]).astype({"close": np.float32})
    table = {
        "index": table.set_index("time").rename_axis(None),
        "zoned": table.assign(time=table["time"].dt.tz_localize("Europe/Athens")),
        "epoch": table.assign(time=BARS.time),
        "text": table.astype(str),
    }[times]
    table.to_parquet(tmp_path / "bars.parquet")
    assert_same(read_bars(tmp_path / "bars.parquet"))


def test_what_we_write_reads_back(tmp_path):
    write_bars(BARS, tmp_path / "EURUSD_H1.csv", 5)
    assert_same(read_bars(tmp_path / "EURUSD_H1.csv"))


@given(
    separator=st.sampled_from(",;\t|"),
    order=st.permutations(range(7)),
    stamp=st.sampled_from(["%Y.%m.%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %H:%M", "%Y%m%d%H%M"]),
    mark=st.sampled_from(".,"),
    quote=st.sampled_from(["", '"']),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], ["Cours de l'été, 2024", ""]]),
    step=st.sampled_from([1, -1]),
)
def test_changes_of_form_combine(
    tmp_path_factory, separator, order, stamp, mark, quote, line_end, encoding, title, step
):
    quote = '"' if separator == mark else quote
    rows = [line.split(",") for line in lines_of(HEADER, ROW.replace(ISO, "{t:" + stamp + "}"), BARS[::step])]
    rows = [[row[0], *(cell.replace(".", mark) for cell in row[1:])] for row in rows]
    lines = [separator.join(quote + row[at] + quote for at in order) for row in rows]
    path = tmp_path_factory.mktemp("form") / "bars.txt"
    path.write_bytes(line_end.join(title + lines).encode(encoding))
    assert_same(read_bars(path))


@pytest.mark.parametrize("form", ["terminal export", "US dates", "decimal commas"])
def test_a_file_cut_anywhere_is_refused_or_right(save, form):
    text = WHOLE_FORMS[form]
    for cut in range(1, 66):
        try:
            bars = read_bars(save(text[:-cut]))
        except InputError:
            continue
        assert_same(bars, BARS[: len(bars)])


def test_an_open_order_of_day_and_month_needs_the_option(save):
    path = save(text_of(HEADER, ROW.replace(ISO, "{t:%d/%m/%Y %H:%M}"), BARS[:48]))
    with pytest.raises(InputError, match=r"row 2 \(11/01/2024\).*--date-order dmy or --date-order mdy"):
        read_bars(path)
    assert_same(read_bars(path, DataSettings(date_order="DMY")), BARS[:48])
    assert iso_time(read_bars(path, DataSettings(date_order="mdy")).time[0]) == "2024-11-01T00:00:00"


def test_an_option_that_the_dates_contradict_is_refused(save):
    with pytest.raises(InputError, match=r"row 50 .* order dmy"):
        read_bars(save(WHOLE_FORMS["US dates"]), DataSettings(date_order="dmy"))


def test_a_comma_before_three_digits_needs_the_option_unless_semicolons_explain_it(save):
    text = "time\topen\thigh\tlow\tclose\n" + "".join(f"2024-01-0{day}" + "\t151,064" * 4 + "\n" for day in (1, 2))
    with pytest.raises(InputError, match="--decimal comma"):
        read_bars(save(text))
    assert read_bars(save(text), DataSettings(decimal="comma")).close[0] == 151.064
    assert read_bars(save(text), DataSettings(decimal="point")).close[0] == 151_064
    assert read_bars(save(text.replace("\t", ";"))).close[0] == 151.064


@pytest.mark.parametrize("price", ["2,345.6", "2.345,6", "2\xa0345,6", "2'345.6", "$2,345.60", "2.3456E+03"])
def test_spellings_of_a_price(save, price):
    text = "time;open;high;low;close\n" + "".join(f"2024-01-0{day}" + f";{price}" * 4 + "\n" for day in (1, 2))
    assert read_bars(save(text)).close.tolist() == [2345.6, 2345.6]


@pytest.mark.parametrize(("rule", "spread"), [("first", 8), ("last", 9)])
def test_conflicting_duplicates_follow_the_option(save, rule, spread):
    file = read_bar_file(save(CLEAN + FIFTH[:-1] + "9\n"), DataSettings(duplicates=rule))
    assert (len(file.bars), file.duplicates, file.bars.spread_points[3]) == (72, 1, spread)


def test_a_range_that_just_misses_the_close_is_widened_with_a_warning(save, caplog):
    assert read_bars(save(with_row(5, "2024-01-11 03:00:00,1.1,1.101,1.099,1.1011,1,1"))).high[3] == 1.1011
    assert "row 5" in caplog.text


def test_a_spread_that_is_not_in_points_is_not_taken_for_one(save, caplog):
    assert not read_bars(save(text_of(HEADER, ROW.replace("{s}", "0.00008")))).spread_points.any()
    assert "not in points" in caplog.text


def test_ask_prices_give_the_spread(save):
    rows = "".join(f"2024-01-0{day},1.10001,1.10001,1.10001,1.10001,1.10013\n" for day in (1, 2))
    assert read_bars(save("date,BidOpen,BidHigh,BidLow,BidClose,AskClose\n" + rows)).spread_points.tolist() == [12, 12]


def test_daily_bars_before_hourly_ones_are_not_traded(save, caplog):
    days = generate_market("noise", start="2022-01-03", end="2024-01-11")[0][::24]
    assert_same(read_bars(save(text_of(HEADER, ROW, days + BARS))))
    assert f"longer than H1 bars: {len(days)} rows" in caplog.text


def test_bars_that_fill_a_closed_market_are_not_traded(save):
    filler = "".join(f"2024-01-13 {hour:02}:00:00,1.1,1.1,1.1,1.1,0,0\n" for hour in range(24))
    assert_same(read_bars(save(CLEAN + filler)))


def test_zones(save):
    assert read_bars(save(CLEAN), DataSettings(zone="utc")).time[0] == BARS.time[0] + 7200
    assert read_bars(save(PRICE_FORMS["Dukascopy"]), server_zone="UTC+3").time[0] == BARS.time[0] + 10_800
    assert read_bars(save(PRICE_FORMS["Dukascopy local"]), server_zone="UTC").time[0] == BARS.time[0] - 7200
    assert read_bars(save(PRICE_FORMS["TradingView"]), DataSettings(zone="NY+7")).time[0] == BARS.time[0]


def test_times_keep_rising_when_the_servers_clock_goes_back(save):
    hours = [datetime(2024, 11, 3) + timedelta(hours=hour) for hour in range(12)]
    bars = read_bars(save("time,open,high,low,close\n" + "".join(f"{hour}Z,2,3,1,2\n" for hour in hours)))
    assert np.diff(bars.time).tolist() == [3600] * 10


def test_finer_bars_are_joined_and_coarser_ones_refused(save):
    path = save(text_of(HEADER, ROW, BARS[:-1]))
    joined = read_bars(path, DataSettings(timeframe="d1"), timeframe=Timeframe.H4)
    table = pd.read_csv(path, index_col="time", parse_dates=True).resample("4h")
    expected = table.agg(dict(zip(HEADER.split(",")[1:], ["first", "max", "min", "last", "sum", "min"], strict=True)))
    np.testing.assert_array_equal([getattr(joined, name) for name in COLUMNS[1:]], expected.dropna()[:-1].T)
    with pytest.raises(InputError, match="M15 bars cannot be made"):
        read_bars(path, timeframe=Timeframe.M15)


@pytest.mark.parametrize("content", [CLEAN, WHOLE_FORMS["gzip"], WHOLE_FORMS["zip"]], ids=["text", "gzip", "zip"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 4000), ("MAX_ROWS", 71)])
def test_limits_hold_for_packed_files_too(save, monkeypatch, content, limit, value):
    monkeypatch.setattr(table_limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read_bars(save(content))


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=path.name):
            read_bars(path)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("EURUSD_H1.csv", "EURUSD"),
        ("eurusd_h1.csv.gz", "EURUSD"),
        ("EURUSD.r_H1_202401020000_202412312300.csv", "EURUSD.r"),
        ("XAUUSDm_M15.csv", "XAUUSDm"),
        ("EURUSD60.csv", "EURUSD"),
        ("EURUSDDaily.csv", "EURUSD"),
        ("US500Daily.csv", "US500"),
        ("USTEC_H1.parquet", "USTEC"),
        ("GOLD.csv", "GOLD"),
        ("EUR_USD Historical Data.csv", "EURUSD"),
        ("FX_EURUSD, 1D.csv", "EURUSD"),
        ("DAT_ASCII_EURUSD_M1_2022.zip", "EURUSD"),
        ("BTCUSDT-1h.csv", "BTCUSDT"),
        ("bars.csv", None),
        ("my_export_h1.csv", None),
    ],
)
def test_symbol_from_name(name, symbol):
    assert symbol_from_name(Path(name)) == symbol


def test_settings_load_without_pandas():
    code = "import sys, trader.market.bar_file, trader.market.profile; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
