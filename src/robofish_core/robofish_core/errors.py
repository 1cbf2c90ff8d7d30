"""The one error that users see."""


class UserError(Exception):
    """Bad input or a refused request. The message names the file, the field and the cause."""
