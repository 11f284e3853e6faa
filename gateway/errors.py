"""Errors that a person can act on. They are shown as their message alone."""


class Failure(Exception):
    """The job could not be done."""


class SettingsError(Failure):
    """The settings or the command line must change. The message names what."""
