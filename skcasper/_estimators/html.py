"""The table of column types in an estimator's HTML view."""

from collections import UserDict
from html import escape
from itertools import islice
from typing import Any

# A notebook stores the view, so that of a very wide table is cut short.
MAX_SHOWN_COLUMNS = 200


class WithColumnTypes(UserDict[str, Any]):
    """scikit-learn's table of fitted attributes, and then one of the columns."""

    def __init__(self, attributes: Any, types: dict[str, str]) -> None:
        super().__init__(attributes)
        self._attributes, self._types = attributes, types

    def _repr_html_inner(self) -> str:
        shown = list(islice(self._types.items(), MAX_SHOWN_COLUMNS))
        if n_left := len(self._types) - len(shown):
            shown.append((f"{n_left:,} more", "see column_types_"))
        rows = "".join(
            f'<tr class="default"><td class="param">{escape(name)}</td>'
            f"<td>{escape(way)}</td></tr>"
            for name, way in shown
        )
        return (
            f'{self._attributes._repr_html_inner()}<div class="estimator-table"><details>'
            '<summary>Column types</summary><table class="parameters-table">'
            f"<tbody>{rows}</tbody></table></details></div>"
        )
