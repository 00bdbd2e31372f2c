"""Names as people type them."""

import unicodedata


def plain(name: object) -> str:
    """A name without the differences of case, spacing and accents' encoding that people make."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
