"""Amounts, as whole billionths of a dollar, and what each job costs."""

from decimal import Decimal
from typing import NamedTuple

from gateway.settings.model import BillingSettings

_PER_DOLLAR = 10**9
_MAX_DOLLARS = 10**6
_INCLUDED_RESULTS = 10


def parse_dollars(text: str) -> int:
    try:
        dollars = Decimal(text.strip().removeprefix("$"))
        if dollars.is_finite() and abs(dollars) <= _MAX_DOLLARS and dollars == round(dollars, 9):
            return _amount(dollars)
    except ArithmeticError:
        pass
    raise ValueError(
        f"write dollars such as 20 or 0.50, with at most 9 decimals, to {_MAX_DOLLARS}"
    )


def as_dollars(amount: int) -> float:
    """For JSON. Up to 15 digits, it prints as exactly the amount."""
    return amount / _PER_DOLLAR


def show_dollars(amount: int) -> str:
    whole, part = divmod(abs(amount), _PER_DOLLAR)
    return f"{'-' * (amount < 0)}${whole}.{f'{part:09}'.rstrip('0').ljust(2, '0')}"


def _amount(dollars: Decimal) -> int:
    return int(dollars * _PER_DOLLAR)


class Cost(NamedTuple):
    search: int = 0
    text: int = 0
    highlights: int = 0
    summary: int = 0
    answer: int = 0

    @property
    def total(self) -> int:
        return sum(self)

    def plus(self, other: Cost) -> Cost:
        return Cost(*map(sum, zip(self, other, strict=True)))


class Prices:
    def __init__(self, billing: BillingSettings) -> None:
        self._searches = {
            "lite": _amount(billing.price_search_lite),
            "auto": _amount(billing.price_search),
            "deep": _amount(billing.price_search_deep),
            "similar": _amount(billing.price_find_similar),
        }
        self._result = _amount(billing.price_result_over_10)
        self._page = _amount(billing.price_content_page)
        self.answer = Cost(answer=_amount(billing.price_answer))

    def search(self, kind: str, results: int) -> Cost:
        return Cost(self._searches[kind] + self._result * max(results - _INCLUDED_RESULTS, 0))

    def contents(self, text: int = 0, highlights: int = 0, summary: int = 0) -> Cost:
        """Each is a number of pages."""
        return Cost(0, text * self._page, highlights * self._page, summary * self._page)
