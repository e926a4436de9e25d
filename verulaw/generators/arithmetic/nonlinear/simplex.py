"""Feasibility of linear inequalities over the rationals, by the simplex method with Bland's rule."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from math import gcd

CONSTANT = 0
Row = Mapping[int, int]
"""Coefficients by variable. Unknowns are negative, slack variables are positive, and `CONSTANT` has the value 1."""


class Tableau:
    """Each row sums to zero, with a negative coefficient for its basic variable. Non-basic variables are zero."""

    def __init__(self, rows: Mapping[int, Row] | None = None) -> None:
        self._rows = dict(rows or {})  # by basic variable
        self.work = 0  # the number of entries computed

    def copy_tableau(self) -> Tableau:
        return Tableau(self._rows)

    def add_inequality(self, slack: int, row: Row) -> None:
        """Require that the sum `row` is non-negative. `slack` is a new positive number that identifies it."""
        row = {**row, slack: -1}
        for variable in [variable for variable in row if variable in self._rows]:
            row = self._eliminate_variable(row, variable)
        self._rows[slack] = row

    def find_conflict(self) -> list[int] | None:
        """Return the slack variables of contradictory inequalities, or None if all inequalities are satisfied."""
        while violated := [basic for basic, row in self._rows.items() if basic > 0 and row.get(CONSTANT, 0) < 0]:
            row = self._rows[leaving := min(violated)]
            entering = min((v for v, coefficient in row.items() if v < 0 or (v and coefficient > 0)), default=None)
            if entering is None:
                return [variable for variable in row if variable]
            del self._rows[leaving]
            self._rows[entering] = row if row[entering] < 0 else {v: -coefficient for v, coefficient in row.items()}
            for basic, other in self._rows.items():
                if entering in other and basic != entering:
                    self._rows[basic] = self._eliminate_variable(other, entering)
        return None

    def get_value(self, variable: int) -> Fraction:
        row = self._rows.get(variable)
        return Fraction(row.get(CONSTANT, 0), -row[variable]) if row else Fraction()

    def _eliminate_variable(self, row: Row, basic: int) -> Row:
        definition = self._rows[basic]
        scale, multiple = -definition[basic], row[basic]
        total = {variable: scale * coefficient for variable, coefficient in row.items()}
        for variable, coefficient in definition.items():
            total[variable] = total.get(variable, 0) + multiple * coefficient
        self.work += len(total)
        divisor = gcd(*total.values())
        return {variable: coefficient // divisor for variable, coefficient in total.items() if coefficient}
