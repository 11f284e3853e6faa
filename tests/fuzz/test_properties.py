"""The fuzz targets' properties, on their seeds and on seeded damage to those."""

import importlib
from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz import TARGETS, destinations

each_target = pytest.mark.parametrize("name", TARGETS)


@st.composite
def damaged(draw, target):
    data = draw(st.sampled_from(target.SEEDS))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        new = draw(st.binary(max_size=3) | st.sampled_from(target.WORDS))
        data = data[:at] + new + data[at + draw(st.sampled_from([0, len(new), 1, 8])) :]
    return data


@each_target
def test_the_property_holds_for_the_seeds(name):
    target = importlib.import_module(f"fuzz.{name}")
    for seed in target.SEEDS:
        target.check(seed)


@each_target
def test_the_property_holds_for_damaged_seeds(name):
    target = importlib.import_module(f"fuzz.{name}")

    @settings(derandomize=True, max_examples=100 if name == "forwarding" else 200, deadline=None)
    @given(damaged(target))
    def holds(data):
        target.check(data)

    holds()


def test_the_two_tables_of_addresses_agree_at_every_edge():
    for network in destinations.NOT_PUBLIC:
        first, last, width = int(network[0]), int(network[-1]), network.max_prefixlen
        for value in (first - 1, first, last, last + 1):
            destinations.check_address(ip_address((value % 2**width).to_bytes(width // 8)))
