"""The number that a reply ends on, as models really write it."""

import re
from decimal import Decimal
from fractions import Fraction

from foreplan.tasks.questions.question import after_mark, without_thinking

_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
).split()
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,9}(?![0-9])|[0-9]{1,30})(?:\.[0-9]{1,30})?|\.[0-9]{1,30}"
_NUMBER = re.compile(
    rf"(?<![\w.^])(?P<minus>(?<![)%])-)?[$€£]?(?P<after>-)?"
    rf"(?:(?P<whole>[0-9]{{1,9}}) (?=[0-9]{{1,9}}/))?(?P<top>{_DIGITS})(?![0-9])"
    rf"(?:e(?P<power>[-+]?[0-9]{{1,2}})\b)?(?: ?/ ?(?P<bottom>{_DIGITS}))?"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?",
    re.IGNORECASE,
)
_PLAIN = [
    (r"\{,\}", ","),
    (r"(?<=[0-9])(\\[,!;]|[\u00a0\u2009\u202f])(?=[0-9]{3})", ","),
    ("\u2212", "-"),
    (r"\\([$%])", r"\1"),
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\{([^{}]*)\}(\^[23])?", r" \1"),
    (r"\^\{?\\circ\}?", ""),
    (r"(?<=[0-9])\s*(?=\\[dt]?frac\{[0-9]+\}\{[0-9]+\})", " "),
    (r"\\[dt]?frac\{([0-9.,]+)\}\{([0-9.,]+)\}", r"\1/\2"),
    (r"\\[][(), ;!]", " "),
]


def final_number(reply: str) -> Fraction | None:
    """By the first that there is of: a box, "the answer is", bold type, and the last number."""
    text = without_thinking(reply)
    for pattern, plain in _PLAIN:
        text = re.sub(pattern, plain, text)
    if (stated := _boxed(text) or after_mark(text)) is not None:
        return _stated(stated)
    last_line = text.strip().rpartition("\n")[2]
    for place in (*re.findall(r"\*\*(.+?)\*\*", last_line)[::-1], text):
        if found := list(_NUMBER.finditer(place)):
            return _value(found[-1])
    return None


def only_number(text: str) -> Fraction | None:
    """For an expected answer, where a guess would do harm: None unless it is a single number."""
    text = text.rpartition("####")[2].strip()
    if "\\" not in text and len(_NUMBER.findall(text.replace("\u2212", "-"))) != 1:
        return None
    return final_number(f"#### {text}")


def shown(number: Fraction) -> str:
    """A decimal if that is exact, else a fraction."""
    decimal = Decimal(number.numerator) / number.denominator
    return format(decimal, "f") if Fraction(decimal) == number else str(number)


def _stated(text: str) -> Fraction | None:
    """The first number of the first sentence; if that holds a sum, the number that it equals."""
    sentence = re.split(r"\.\s|[,;] (?=[a-z])| \((?=[^)]*=)", text, maxsplit=1)[0]
    sentence = sentence.rpartition("=")[2].strip(" *").rstrip(" .*")
    if re.search(r"\\[a-z]|[0-9}]\^|[0-9] ?[-+*\u00d7] ?[0-9]", sentence):
        from foreplan.tasks.maths.formulas import evaluate

        return evaluate(formula[1] if (formula := re.search(r"\$(.+)\$", sentence)) else sentence)
    if found := _NUMBER.search(sentence):
        return _value(found)
    word = re.match(r"[a-z]+(?![-a-z]| hundred| thousand)", sentence.lower())
    return Fraction(_WORDS.index(word[0])) if word and word[0] in _WORDS else None


def _value(found: re.Match[str]) -> Fraction | None:
    top, bottom = (Fraction((found[part] or "1").replace(",", "")) for part in ("top", "bottom"))
    if not bottom:
        return None
    value = (top * Fraction(10) ** int(found["power"] or 0) / bottom) + int(found["whole"] or 0)
    value *= _SCALES.get((found["scale"] or "").lower(), 1)
    return -value if found["minus"] or found["after"] else value


def _boxed(text: str) -> str | None:
    _, box, rest = text.rpartition("\\boxed{")
    depth = 1
    for brace in re.finditer("[{}]", rest if box else ""):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return rest[: brace.start()]
    return None
