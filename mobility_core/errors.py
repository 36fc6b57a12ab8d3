"""The errors that a user can put right. A message names the cause and the remedy, and never a user id."""


class MobilityError(Exception):
    """A fault in what the user gave, which no retry can mend."""

    exit_status = 1


class DataError(MobilityError):
    """The data cannot be used as it is."""

    exit_status = 65


class SettingsError(MobilityError):
    """A setting or an argument is unknown or impossible."""

    exit_status = 2


class OwnModelError(SettingsError):
    """The code of a user's own model fails, or gives answers of the wrong form."""
