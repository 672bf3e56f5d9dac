"""A text file that is written back as it came: with its encoding, byte order mark and line ends."""

import codecs

from whyfit.core.errors import InputError

_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_TABLES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")


def decoded(data: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that gives `data` back. Latin-1 stands for any other with a byte to a letter.

    >>> decoded(b"caf\\xe9", "the file", None)
    ('café', 'latin-1')
    """
    encoding = encoding or _MARKS.get(data[:2])
    if data.startswith(_TABLES) or (encoding is None and data.count(b"\0", 0, 4096) > len(data[:4096]) / 20):
        raise InputError(f"{name} is not plain text. For a table, give --column; for UTF-16, give --encoding.")
    try:
        return data.decode(encoding or "utf-8"), encoding or "utf-8"
    except (LookupError, UnicodeError) as error:
        if encoding:
            raise InputError(f"Cannot read {name} as {encoding}: {error}. Give another --encoding.") from error
        return data.decode("latin-1"), "latin-1"
