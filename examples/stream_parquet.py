"""
Stream a Parquet file
=====================

``partial_fit`` learns from a file of any length, a batch at a time. Here the file is
generated, and a shop opens halfway through it.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skcasper import CasperRegressor

rng = np.random.default_rng(0)


def sales(n_rows, shops):
    price = rng.uniform(1, 9, n_rows)
    shop = rng.choice(shops, n_rows)
    sold = (10 + 5 * (shop == "Bath") - 4 * (shop == "Derry")) / np.sqrt(price)
    return pa.table(
        {"price": price, "shop": shop, "sold": sold + rng.normal(0, 0.3, n_rows)}
    )


test = sales(2000, ["Ayr", "Bath", "Derry"])
model = CasperRegressor(random_state=0)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "sales.parquet"
    early = sales(2000, ["Ayr", "Bath"])
    late = sales(2000, ["Ayr", "Bath", "Derry"])
    pq.write_table(pa.concat_tables([early, late]), path)

    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(batch_size=1000):
            table = pa.table(batch)
            model.partial_fit(table.drop_columns("sold"), table["sold"])
            print(f"R² {model.score(test.drop_columns('sold'), test['sold']):.3f}")
