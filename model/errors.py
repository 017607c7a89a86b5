"""Failures that the user can mend. Each message is one line that names the cause and the remedy."""


class TenfoldError(Exception):
    """Shown to the user as it stands, without a traceback."""


class ModelError(TenfoldError):
    """A layer list, model file or recipe that cannot be used."""


class NoLayerListError(ModelError):
    """The work needs the layers, and the model is only a graph."""


class DataError(TenfoldError):
    """A data set that cannot be used."""


class PictureError(TenfoldError):
    """One picture that cannot be read."""


class EmptyPictureError(PictureError):
    """No bytes at all."""


class UnsupportedPictureError(PictureError):
    """Not a format that Tenfold reads."""


class DamagedPictureError(PictureError):
    """A format that Tenfold reads, but cut short or corrupt."""


class OversizedPictureError(PictureError):
    """Past a limit."""


def one_line(error: BaseException) -> str:
    """A library's message, fit to be quoted inside one of ours."""
    return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
