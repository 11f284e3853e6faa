"""The settings: their shape, where they come from, and the policies that they describe."""

from gateway.settings.load import load_settings
from gateway.settings.model import Settings

__all__ = ["Settings", "load_settings"]
