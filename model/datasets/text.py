"""Text files that users write."""

import json
from pathlib import Path

from model.errors import DataError


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 as Notepad, Excel and PowerShell save it."""
    return data.decode(json.detect_encoding(data))


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes())
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
