"""Content codings, undone within a size limit."""

import zlib

_WINDOW_BITS = {"gzip": zlib.MAX_WBITS | 16, "deflate": zlib.MAX_WBITS}


class UnknownCoding(ValueError):
    pass


class Corrupt(ValueError):
    pass


def inflate(data: bytes, coding: str, limit: int) -> bytes:
    """Stops one byte past `limit`, so the caller sees the excess and a bomb costs nothing."""
    coding = coding.lower()
    if coding in ("", "identity"):
        return data
    if coding not in _WINDOW_BITS:
        raise UnknownCoding("its content encoding is not gzip, deflate or identity")
    inflater = zlib.decompressobj(_WINDOW_BITS[coding])
    try:
        plain = inflater.decompress(data, limit + 1)
    except zlib.error:
        raise Corrupt(f"it is not valid {coding} data") from None
    if len(plain) <= limit and (not inflater.eof or inflater.unused_data):
        raise Corrupt(f"it is not exactly one complete {coding} stream")
    return plain
