"""Bracketed text as nested lists that can say where each item stood."""

import re
from itertools import islice

from foreplan.core.errors import InputError
from foreplan.system.files import Source

MAX_DEPTH = 200
MAX_FORMS = 5_000_000

# "?" starts a new token because real files write "(aircraft?a)".
_TOKEN = re.compile(r"[()]|\??[^\s()?]+|\?")
_COMMENT = re.compile(r";.*")


class Form(list["Form | str"]):
    """The items between a pair of brackets.

    Only tokens are counted while reading. Lines and columns are worked out for an error alone.
    """

    __slots__ = ("first", "last", "source")
    source: Source
    first: int
    last: int

    @property
    def head(self) -> str:
        """The first item if it is a word, else an empty string."""
        return self[0] if self and isinstance(self[0], str) else ""

    def error(self, message: str, item: int | None = None) -> InputError:
        """An error at this form's opening bracket, or at one of its items."""
        token = self.first
        if item is not None:
            token += 1
            for before in self[:item]:
                token = before.last + 1 if isinstance(before, Form) else token + 1
        found = next(islice(_TOKEN.finditer(self.source.text), max(token, 0), None), None)
        return self.source.error(found.start() if found else len(self.source.text), message)

    def word(self, item: int, what: str) -> str:
        """The item, which must be a word."""
        if item >= len(self) or not isinstance(found := self[item], str):
            raise self.error(f"expected {what} here.", item)
        return found

    def form(self, item: int, what: str) -> "Form":
        """The item, which must be in brackets."""
        if item >= len(self):
            raise self.error(f"expected {what} here.", item)
        if isinstance(found := self[item], str):
            raise self.error(f'expected {what} in brackets, not "{found}".', item)
        return found

    def end(self, length: int) -> None:
        """Refuse anything after the first `length` items."""
        if len(self) > length:
            raise self.error(f'"({self.head}" should end before this. Is a ")" missing?', length)


def without_comments(source: Source) -> Source:
    """The same lines and columns, with nothing after a `;`."""
    source = Source(source.name, _COMMENT.sub("", source.text))
    source.require_utf8()
    return source


def parse(source: Source) -> Form:
    """A form that holds the file's top-level items, in lower case."""
    source = Source(source.name, without_comments(source).text.lower())
    if source.text.count("(") > MAX_FORMS:
        raise InputError(f"{source.name}: the file is past the limit of {MAX_FORMS:,} brackets.")
    current = top = Form()
    top.source, top.first = source, -1
    outer: list[Form] = []
    for index, token in enumerate(_TOKEN.findall(source.text)):
        if token == "(":
            form = Form()
            form.source, form.first = source, index
            current.append(form)
            outer.append(current)
            current = form
            if len(outer) > MAX_DEPTH:
                raise form.error(f"brackets nest past the limit of {MAX_DEPTH} levels.")
        elif token != ")":
            current.append(token)
        elif outer:
            current.last = index
            current = outer.pop()
        else:
            raise top.error('unbalanced brackets: this ")" closes nothing.', len(top))
    if outer:
        raise _left_open(current).error('unbalanced brackets: this "(" is never closed.')
    return top


def _left_open(innermost: Form) -> Form:
    """The likeliest culprit: a form that has swallowed the next section or keyword."""
    for item in innermost:
        if isinstance(item, Form):
            for index, inner in enumerate(item):
                if isinstance(inner, Form) and inner.head.startswith(":"):
                    return item
                if isinstance(inner, Form) and ":effect" in inner and index:
                    return inner
    return innermost
