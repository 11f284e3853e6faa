import pytest

from gateway.providers.faults import ProviderError
from tests.rig.models import ERROR_TEXT


def error_of(call, *arguments):
    """The error that a call ends in, which must hold none of the provider's own words."""
    with pytest.raises(ProviderError) as caught:
        call(*arguments)
    assert ERROR_TEXT not in str(caught.value)
    return caught.value
