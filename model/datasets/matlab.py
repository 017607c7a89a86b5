"""The variables in a MATLAB file."""

from pathlib import Path
from typing import Any

from scipy.io import loadmat

from model.errors import TenfoldError, one_line


def read_variables(path: Path, *names: str) -> list[Any]:
    try:
        variables = loadmat(path, variable_names=names, appendmat=False)
    except Exception as error:  # SciPy raises a dozen types for a damaged file
        reason = one_line(error)
        raise TenfoldError(f"Cannot read {path} as a MATLAB file ({reason}). Save it with `save -v7`.") from None
    if missing := [name for name in names if name not in variables]:
        raise TenfoldError(f"{path} has no variable {missing[0]!r}. It must hold {', '.join(names)}.")
    return [variables[name] for name in names]
