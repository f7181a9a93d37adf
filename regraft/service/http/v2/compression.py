"""Compressed request bodies, which may unpack to as much as an archive may."""

import io
import zlib
from collections.abc import Iterator

from regraft.errors import InvalidInputError, quoted
from regraft.limits import check_limit, claim_memory
from regraft.service.http.inputs import buffered

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_PIECE = 2**18


def inflated(body: bytes, encoding: str) -> bytes:
    if (encoding := encoding.lower()) == "identity":
        return body
    if encoding not in _WINDOW_BITS:
        raise InvalidInputError(f"Content-Encoding: {quoted(encoding)} is not gzip or deflate")
    plain = io.BytesIO()
    try:
        for piece in _pieces(body, _WINDOW_BITS[encoding]):
            size = plain.tell() + len(piece)
            check_limit("unpacked", size, f"the body unpacks to at least {size} bytes")
            claim_memory(buffered(len(piece)))
            plain.write(piece)
    except zlib.error as fault:
        raise InvalidInputError(f"the body cannot be read as {encoding}: {fault}") from None
    return plain.getvalue()


def _pieces(body: bytes, window_bits: int) -> Iterator[bytes]:
    """Fed a piece at a time too, since zlib copies whatever it has not yet read."""
    stream = zlib.decompressobj(window_bits)
    for start in range(0, len(body), _PIECE):
        unread = body[start : start + _PIECE]
        while piece := stream.decompress(unread, _PIECE):
            yield piece
            unread = stream.unconsumed_tail
        if stream.unused_data:
            raise zlib.error("other bytes follow its end")
    if not stream.eof:
        raise zlib.error("it is cut short")
