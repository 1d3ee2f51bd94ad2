import io
import re

import numpy as np
import pytest
from rich.cells import cell_len
from rich.console import Console

from statecast.demo.board import Board
from statecast.demo.view import Caption, plain_line, screen
from statecast.formats.output.message import ForecastMessage
from statecast_models.core.clock import format_time
from statecast_models.core.readings import Readings, Series

HOUR = 3600 * 10**6
ADDRESSES = "127.0.0.1:40001", "http://127.0.0.1:40002/metrics", "http://127.0.0.1:40003"
CAPTION = Caption("[red]plant\x1b[2J.csv", "1h every 0.5 s", *ADDRESSES)
HOSTILE = ["[bold]x[/nope]", "\x1b]0;title\x07", "two\nlines\r", ":smile:", "\u202eright", "\x9b2J"]


def readings(series, hours, value):
    index = np.tile(np.arange(len(series)), len(hours))
    return Readings(series, index, np.repeat(hours, len(series)) * HOUR, np.full(len(index), value))


def forecast(series, hour, value):
    band = {0.1: [value - 1] * 12, 0.9: [value + 1] * 12}
    return ForecastMessage(*series, format_time(hour * HOUR), True, [value] * 12, band)


def board_of(sensors, field="temp", level=40.0):
    series = [Series(sensor, field) for sensor in sensors]
    board = Board(readings(series, np.arange(100), level))
    board.sent(readings(series, [100], level + 2))
    for one in series:
        board.received(forecast(one, 100, level + 4))
    return board


def drawn(board, size=(80, 24), elapsed=0):
    console = Console(file=io.StringIO(), width=size[0], color_system=None)
    console.print(screen(board, CAPTION, "status", size, elapsed))
    return console.file.getvalue().removesuffix("\n").split("\n")


def test_a_row_shows_the_readings_flowing_into_the_forecast():
    text = "\n".join(drawn(board_of(["pump-7"])))
    assert re.search(r"pump-7 temp +▁+▅█{12} +42\.00 +44\.00 +43\.00 to 45\.00\n", text)
    assert all(part in text for part in (*ADDRESSES, "1 readings sent"))


def test_a_reading_is_shown_only_with_its_forecast():
    board, series = board_of(["a"]), Series("a", "temp")
    board.sent(readings([series], [101], 1.0))
    board.sent(readings([series], [102], 2.0))
    assert board.tracks[series].recent[-1] == 42
    assert board.received(forecast(series, 101, 0.0)).recent[-1] == 1


@pytest.mark.parametrize("size", [(80, 24), (40, 12), (200, 60), (10, 9)])
@pytest.mark.parametrize("count", [1, 8, 9, 16, 17, 300])
def test_the_screen_fits_the_terminal(size, count):
    lines = drawn(board_of([f"{'温度' * 40}{i}" for i in range(count)], "f" * 90, -1e100), size)
    assert len(lines) < size[1]
    assert max(map(cell_len, lines)) <= size[0]


def test_every_series_has_its_turn_and_long_names_keep_their_ends():
    board = board_of([f"a-very-long-name-for-a-sensor-{i:02}" for i in range(50)])
    text = "\n".join(line for elapsed in range(0, 20, 5) for line in drawn(board, elapsed=elapsed))
    assert all(f"-{i:02} temp" in text for i in range(50))


def test_a_large_meter_keeps_the_digits_that_move():
    assert any("860000002.00" in line for line in drawn(board_of(["meter"], level=8.6e8)))


def test_a_series_without_a_forecast_says_that_it_waits():
    board = Board(readings([Series("a", "temp")], [0], 1.0))
    assert not board.has_every_series
    assert any("a temp" in line and "waiting" in line for line in drawn(board))


@pytest.mark.parametrize("name", HOSTILE)
def test_markup_and_control_characters_in_a_name_are_spelled_out(name):
    board = board_of([name], name)
    (track,) = board.tracks.values()
    spelled = name.encode("unicode_escape").decode()
    for lines in (drawn(board, (160, 24)), [plain_line(track, track.message)]):
        assert all(line.isprintable() for line in lines)
        assert sum(line.count(spelled) for line in lines) == 2
