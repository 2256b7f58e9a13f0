"""Where the rows of a CSV or TSV file end, which depends on its quotes.

Parsers lose text to a quote that RFC 4180 does not allow, so such cells are quoted properly first.
"""

import functools
import re

MAX_CELL_CHARACTERS = 131_072  # the csv module's own limit
_LINE_END = re.compile(rb"[\r\n]")
_PAIRED_WITHIN_LINES = re.compile(rb'(?:[^"]++|"[^"\r\n]*+")*+')
_OPENED = rb'"[^"]*+(?:""[^"]*+)*+'
_NEVER_CLOSED = re.compile(_OPENED + rb"\Z")


class MisplacedQuote(Exception):
    """Its argument is the text that comes before the quote."""


class Quoting:
    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter.encode()
        inside = rb"[^%s\r\n]" % self.delimiter
        closed = _OPENED + b'"'
        # A tab between quotes needs a closer look: two stray quotes may have whole rows between.
        plain = closed.replace(b'[^"]', rb'[^"\t]') if delimiter == "\t" else closed
        self._regular = re.compile(rb'(?:[^"]++|(?<!%s)%s(?!%s))*+' % (inside, plain, inside))
        self._quoted = re.compile(rb"(%s) *+(?!%s)" % (closed, inside))
        self._unquoted = re.compile(inside + b"*")

    def whole_rows(self, text: bytes, width: int, is_last: bool) -> tuple[bytes, bytes]:
        """Some lines, well quoted, as their whole rows and the start of a row that goes on."""
        done: list[bytes] = []
        at = 0
        while b'"' in text and (quote := _end(self._regular, text, at)) < len(text):
            start = max(
                at, *(text.rfind(mark, at, quote) + 1 for mark in (self.delimiter, b"\r", b"\n"))
            )
            done.append(text[at:start])
            at = _end(self._unquoted, text, quote)
            cell = text[start:at]
            if not text[start:quote].strip(b" "):
                if (quoted := self._quoted.match(text, quote)) and not self._has_rows(
                    quoted[1], width
                ):
                    done.append(quoted[1])
                    at = quoted.end()
                    continue
                if not is_last and self._may_close_later(text, quote):
                    before = b"".join(done)
                    row = _start_of_last_row(before)
                    return before[:row], before[row:] + text[quote:]
                if self.delimiter != b"\t" and (cell.count(b'"') % 2 or b'\\"' in cell):
                    raise MisplacedQuote(b"".join(done))
            done.append(b'"%s"' % cell.replace(b'"', b'""'))
        return b"".join([*done, text[at:]]), b""

    def start_of_a_row(self, window: bytes) -> int | None:
        """Within text from the middle of a file. None unless its quotes leave no doubt.

        Either the first line starts a row, or the first after an odd number of quotes. Under the
        wrong guess the quotes that follow are irregular.
        """
        if not (first := _LINE_END.search(window)):
            return None
        other = _LINE_END.search(window, _end(_PAIRED_WITHIN_LINES, window, first.end()))
        fitting = [
            start
            for start in [first.end(), *([other.end()] if other else [])]
            if (stop := _end(self._regular, window, start)) == len(window)
            or self._may_close_later(window, stop)
        ]
        return fitting[0] if len(fitting) == 1 else None

    def _has_rows(self, quoted: bytes, width: int) -> bool:
        spans_lines = self.delimiter == b"\t" and _LINE_END.search(quoted)
        return bool(spans_lines) and quoted.count(b"\t") >= width - 1 > 0

    def _may_close_later(self, text: bytes, quote: int) -> bool:
        is_near = len(text) - quote < 4 * MAX_CELL_CHARACTERS  # UTF-8 has up to four bytes each
        return is_near and bool(_NEVER_CLOSED.match(text, quote))


quoting_of = functools.cache(Quoting)


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    return match.end() if (match := pattern.match(text, start)) else start


def _start_of_last_row(text: bytes) -> int:
    start, quotes = len(text), 0
    for line in reversed(text.splitlines(keepends=True)):
        if quotes % 2 == 0 and line.endswith((b"\r", b"\n")):
            break
        start, quotes = start - len(line), quotes + line.count(b'"')
    return start
