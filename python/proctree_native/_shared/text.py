"""How a command's bytes and the caller's text correspond."""

from __future__ import annotations

import codecs


class Text:
    def __init__(self, encoding: str, errors: str, is_plain: bool) -> None:
        codecs.lookup_error(errors)
        "".encode(encoding)  # It refuses a codec that is not for text.
        self.encoding, self.errors, self.is_plain = codecs.lookup(encoding).name, errors, is_plain

    def encoder(self) -> codecs.IncrementalEncoder:
        # Input is never altered silently.
        is_lossless = self.errors in ("surrogateescape", "surrogatepass")
        return codecs.getincrementalencoder(self.encoding)(self.errors if is_lossless else "strict")

    def decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.encoding)(self.errors)

    def encode(
        self, name: str, text: object, encoder: codecs.IncrementalEncoder | None = None
    ) -> bytes:
        if isinstance(text, str):
            return (encoder or self.encoder()).encode(text)
        if isinstance(text, (bytes, bytearray, memoryview)):
            return bytes(text)
        raise TypeError(f"{name} must be str or bytes, not {type(text).__name__}")

    def of_stream(self, data: bytes, cut: int, omitted: int) -> str:
        """What was kept of a whole stream. Only plain text has its gap marked."""
        text = data.decode(self.encoding, self.errors) if data else ""
        if not (omitted and self.is_plain):
            return text
        # The tail is not decoded alone, since only the head has the byte order mark.
        cut = len(data[:cut].decode(self.encoding, self.errors))
        return self.with_gap(text[:cut], omitted, text[cut:])

    def with_gap(self, head: str, omitted: int, tail: str) -> str:
        starts_line = self.is_plain and head[-1:] in ("", "\n")
        line_end = "" if starts_line else "\n"
        return f"{head}{line_end}[{omitted} bytes omitted]\n{tail}"
