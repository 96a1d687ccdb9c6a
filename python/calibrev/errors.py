"""Why a call failed. The message names the cause."""


class Error(Exception):
    """The base of all that calibrev raises."""


class InputError(Error, ValueError):
    """The call cannot be served as it stands: a bad option, file or row, or code that is too long."""


class ModelError(Error):
    """The model could not be found or loaded, or it, an upstream or a sidecar gave no usable reply."""


class CheckError(Error):
    """The tests could not be run, so they give no verdict."""


class TemporaryError(Error):
    """The same call may succeed later: a server is down or busy, a download stalled, or the disk is full."""
