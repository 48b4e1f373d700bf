import numpy as np
import pandas as pd
import pytest

from skcasper._table.categories import Category
from skcasper._table.cells import Cells
from skcasper._table.schema import Schema
from skcasper._table.table import UNSEEN


def frame(cells):
    return pd.DataFrame({"c": cells})


@pytest.mark.parametrize(
    ("fitted", "given", "expected"),
    [
        (
            ["Lyon", "Graz", "LYON"],
            ["lyon", " GRAZ ", "Zug", None, ""],
            [2, 1, UNSEEN, 0, 0],
        ),
        (["São Paulo", "Ulm"], ["sa\u0303o\xa0 paulo", b"ulm"], [1, 2]),
        (["1.0", "1.5", "x"], [1, np.float32(1.5), "1.50"], [1, 2, 2]),
        (["007", "012"], [7, 12.0], [1, 2]),
        (["2.1", "2.10"], ["2.10", "2.1", 2.1], [2, 1, 1]),
        ([2**60, 2**60 + 1], [str(2**60 + 1)], [2]),
        ([False, True], ["False", "TRUE", 1, "0.0", "yes", "N"], [1, 2, 2, 1, 2, 1]),
        (["Yes", "No", "NO"], [True, False, "no"], [2, 1, 1]),
        (["F", "M"], ["f", "m", False], [1, 2, UNSEEN]),
        (["a", "A", "b"], ["A", "a", "B"], [1, 2, 3]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"], [1, 2, 3]),
        (["None", "Brick"], ["None", np.nan, "N/A", "?"], [0, 0, 0, 0]),
        (["None", "Brick", None], ["None", np.nan], [2, 0]),
        (pd.to_datetime(["2024-01-05", "2024-01-06"]), ["2024-01-06"], [2]),
    ],
)
def test_a_level_is_the_same_however_it_is_typed(fitted, given, expected):
    schema = Schema.fit(frame(fitted), categorical=["c"])
    assert schema.read(frame(given)).codes[:, 0].tolist() == expected


def test_a_level_has_its_commonest_spelling():
    (category,) = Schema.fit(frame(["lyon", "Lyon", "Lyon", "graz"])).categories
    assert category.levels == ("graz", "Lyon")


def test_exact_levels_keep_spellings_apart():
    category = Category(0, ("01", "1", "1.0", "None", "abc"), exact=True)
    cells = Cells.of([" 01", 1.0, "1.0", "None", "ABC", None, " "])
    assert category.codes(cells).tolist() == [1, 2, 3, 4, UNSEEN, 0, 0]


@pytest.mark.parametrize(
    ("cells", "n_levels"),
    [
        (["Ayr", "Bath"] * 20 + ["Cork"], 3),
        (["Ayr", "Bath"] * 20 + ["asked us to ring her sister"], 2),
        (["Ayr"] * 40 + ["Ann Lee", "Bo Tran", "Cy Diaz"], 1),
        ([f"k{i // 2}" for i in range(81)], 40),
    ],
)
def test_a_value_of_one_row_is_a_level_only_as_a_label_among_a_few(cells, n_levels):
    schema = Schema.fit(frame(cells).assign(x=range(len(cells))))
    assert len(schema.categories[0].levels) == n_levels
