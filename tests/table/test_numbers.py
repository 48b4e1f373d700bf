import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcasper._table.cells import Cells
from skcasper._table.numbers import split_templates
from skcasper._table.schema import Schema

NAN = np.nan


def frame(cells):
    return pd.DataFrame({"v": cells})


def read(fitted, given=None):
    schema = Schema.fit(frame(fitted))
    return schema.read(frame(fitted if given is None else given)).numbers[:, 0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12 kg", "3.5kg", "7 KG", "8"], [12, 3.5, 7, 8]),
        (["$1,234.50", "-$3", "$-4", "($5.25)", "$(6)"], [1234.5, -3, -4, -5.25, -6]),
        (["1.234,50 €", "12 €", "1.500 €"], [1234.5, 12, 1500]),
        (["EUR 5", "6 EUR", "7EUR"], [5, 6, 7]),
        (["5 %", "12.5%", "−3%"], [5, 12.5, -3]),
        (["1,5", "2,125", "3"], [1.5, 2.125, 3]),
        (["0,125", "2,125"], [0.125, 2.125]),
        (["950", "1,250", "12,000"], [950, 1250, 12000]),
        (["950 km", "1.250 km"], [950, 1250]),
        (["950", "1.250", "?"], [950, 1.25, NAN]),
        (["1\u202f234,5", "1 000 000", "1'234"], [1234.5, 1e6, 1234]),
        (["12,34,567", "5-", "'7"], [1234567, -5, 7]),
        (["1e-3", "2.5E+04", ".5", "5."], [1e-3, 25000, 0.5, 5]),
        (["1,5E-03", "2,5"], [0.0015, 2.5]),
        (["2 kg", "3 kg", "500 g"], [2, 3, 0.5]),
        (["$1.5M", "$850K", "$900"], [1.5e6, 850e3, 900]),
        (["300 K", "280 K"], [300, 280]),
        (["80 m²", "95 m²"], [80, 95]),
        (["80 m2", "95 m2"], [80, 95]),
        (["$900/month", "$1,200/month"], [900, 1200]),
        (["900 €/m²", "12,5 €/m²"], [900, 12.5]),
        (["5.1 l/100km", "7 l/100km"], [5.1, 7]),
        (["5 m3/h", "40 m3/h"], [5, 40]),
        (["5 miles per gallon", "40 miles per gallon"], [5, 40]),
        (["CHF 12.-", "CHF 13.50", "CHF 14,–"], [12, 13.5, 14]),
        (["Rp 5000", "Rp 70"], [5000, 70]),
        (["1.5M €", "850K €"], [1.5e6, 850e3]),
        (["20 °C", "-3°C"], [20, -3]),
        (["< 1 year", "2 years", "10+ years", "6 months"], [1, 2, 10, 0.5]),
        (["18 kmpl", "19 kmpl", "9 kmpl", "26 km/kg"], [18, 19, 9, NAN]),
        (["$5", "$6", "$8", "€7"], [5, 6, 8, NAN]),
        (["1", "2", "3", "1.2.3", "4-5", "#DIV/0!", " "], [1, 2, 3, *[NAN] * 4]),
        ([1.125, "2,5", "3,5", "1.125"], [1.125, 2.5, 3.5, 1125]),
    ],
)
def test_spellings(cells, expected):
    assert_allclose(read(cells), expected)


def test_floats_survive_being_spelt():
    values = np.random.default_rng(0).normal(size=500) * np.logspace(-20, 20, 500)
    assert_array_equal(read(list(map(str, values))), values)


@pytest.mark.parametrize(
    ("fitted", "given", "expected"),
    [
        (["1,5", "2,5"], ["1,250", "1.250"], [1.25, 1250]),
        (["1,000.5", "2"], ["1,250", "1,5"], [1250, 1.5]),
        (["2 kg", "3 kg"], [2.5, NAN], [2.5, NAN]),
        (["2 kg", "3 kg"], ["500 g"], [0.5]),
        ([200, 9000], ["1,250", "$30", "?"], [1250, 30, NAN]),
        (["1", "2", "?"], ["$30"], [30]),
        (["$5M", "$7M"], ["$850K"], [850e3]),
        ([1, 2], ["１２"], [12]),
        ([*range(99), *(f"note {i}" for i in range(30))], ["other"], [NAN]),
        ([200, 9000], ["5k"], [5000]),
        ([0.5, 9.0], ["1,250"], [1.25]),
        ([0.1, 0.9], ["50%"], [0.5]),
        ([10, 90], ["50%"], [50]),
        ([0, 1], ["True", "false"], [1, 0]),
        ([0, 1], [True, False], [1, 0]),
        ([1, 2], ["?"], [NAN]),
        (["2 bhp", "3 bhp"], [" bhp", "nan bhp"], [NAN, NAN]),
        ([*map(str, range(100)), "not weighed"], ["not weighed"], [NAN]),
    ],
)
def test_later_cells_are_read_in_the_light_of_fit(fitted, given, expected):
    assert_allclose(read(fitted, given), expected)


@pytest.mark.parametrize(
    "given",
    [["1", "2", "red"], ["5 cm"], ["1E999"], ["10²"], pd.date_range("2020", periods=2)],
)
def test_an_unreadable_column_is_named(given):
    with pytest.raises(ValueError, match="'v' should hold numbers"):
        read(["2 kg", "3 kg"], given)


def test_numbers_are_read_however_many_rows_a_word_fills():
    assert_array_equal(read([*range(40), *["not measured"] * 160])[:40], range(40))


def test_a_tick_is_not_taken_for_a_gap_nor_its_opposite_for_a_tick():
    assert_array_equal(read([1.0, NAN], ["yes", None]), [1, NAN])
    for cell in ("x", "no"):
        with pytest.raises(ValueError, match="'v' should hold numbers like those"):
            read([1.0, NAN], [cell])


@pytest.mark.parametrize(
    ("cell", "template", "expected"),
    [
        ("RM 489,413", "rm 0", [489413]),
        ("48.85,2.351", "0,0", [48.85, 2.351]),
        ("(-3.5, -70)", "(0, 0)", [-3.5, -70]),
        ("10-12 m²", "0-0 m²", [10, 12]),
        ("#4.2.10", "#0.0.0", [4, 2, 10]),
    ],
)
def test_a_cell_is_a_template_and_its_numbers(cell, template, expected):
    [(text, (_, numbers))] = split_templates(Cells.of([cell]), ".").items()
    assert (text, numbers.tolist()) == (template, [expected])
