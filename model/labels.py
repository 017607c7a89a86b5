"""How class names are compared, and the one name that no class may have."""

import unicodedata

UNKNOWN = "unknown"


def folded(name: str) -> str:
    """Class names match whatever their letter case, and however their accents are composed."""
    return unicodedata.normalize("NFC", name).strip().casefold()
