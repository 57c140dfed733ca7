"""The number that a reply ends on, as models really write it."""

import re
from decimal import Decimal
from fractions import Fraction
from unicodedata import normalize

from foreplan.tasks.questions.question import stated_answers, without_thinking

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
    (r"\{,\}|,\\!", ","),
    (r"(?<=[0-9])(\\[,!;]|[\u00a0\u2009\u202f])(?=[0-9]{3})", ","),
    ("[\u2212\u2013]", "-"),
    ("\u2044", "/"),
    ("\u03c0", r"\\pi"),
    (r"\u221a([0-9.]*[0-9])", r"\\sqrt{\1}"),
    (r"(?<=[0-9])\u00b2", "^2"),
    (r"(?<=[0-9])\u00b3", "^3"),
    (r"\\([$%])", r"\1"),
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\{([^{}]*)\}(\^[23])?", r" \1"),
    (r"\^\{?\\circ\}?", ""),
    (r"(?<=[0-9])\s*(?=\\[dt]?frac\{[0-9]+\}\{[0-9]+\})", " "),
    (r"\\[dt]?frac\{([0-9.,]+)\}\{([0-9.,]+)\}", r"\1/\2"),
    (r"\\[][(), ;!]", " "),
]


_HEDGE = r"(?:[\s*$~\u2248]|about|approximately|around|roughly)*"
_VERB = r"\b(?:is|are|was|were|be|has|have|had|equals|of)\b"


def final_number(reply: str) -> Fraction | None:
    """By the first that there is of: a box, "the answer is", bold type, and the last number."""
    text = _in_plain_signs(without_thinking(reply))
    boxed = _boxed(text)
    if stated := [boxed] if boxed is not None else list(stated_answers(text)):
        return next((number for number in map(_stated, stated) if number is not None), None)
    found = _bold(text.strip().rpartition("\n")[2]) or list(_NUMBER.finditer(text))
    return _value(found[-1]) if found else None


def only_number(text: str) -> Fraction | None:
    """For an expected answer, where a guess would do harm: a number or formula, and no more."""
    text = _in_plain_signs(text.rpartition("####")[2]).strip()
    text = (_boxed(text) or text).strip().removesuffix("%").removesuffix(".")
    if found := _NUMBER.fullmatch(text):
        return _value(found)
    return _formula(text) if "\\" in text or "^" in text else None


def _in_plain_signs(text: str) -> str:
    text = re.sub("[\u00bc-\u00be\u2150-\u215e]", lambda m: f" {normalize('NFKC', m[0])}", text)
    for pattern, plain in _PLAIN:
        text = re.sub(pattern, plain, text)
    return text


def shown(number: Fraction) -> str:
    """A decimal if that is exact, else a fraction."""
    decimal = Decimal(number.numerator) / number.denominator
    return format(decimal, "f") if Fraction(decimal) == number else str(number)


def _stated(text: str) -> Fraction | None:
    """The number that the first sentence gives as the answer; None if that is not clear."""
    sentence = re.split(r"\.\s|[,;] (?=[a-z])|(?<=[\w%*]) \(", text[:1000], maxsplit=1)[0]
    sentence = sentence.rpartition("=")[2].strip(" *").rstrip(" .*")
    if re.search(r"\\[a-z]|[0-9}]\^|[0-9] ?[-+*\u00d7] ?[0-9]", sentence):
        return _formula(sentence)
    numbers = list(_NUMBER.finditer(sentence))
    if len(numbers) > 1 and not re.fullmatch(_HEDGE, sentence[: numbers[0].start()]):
        # "In 4 boxes there are 48 eggs."
        told = [n for n in numbers if re.search(f"{_VERB}{_HEDGE}$", sentence[: n.start()])]
        numbers = _bold(f"{sentence}**") or told
        return _value(numbers[-1]) if numbers else None
    if numbers:
        return _value(numbers[0])
    word = re.match(r"[a-z]+\b(?!-| hundred| thousand)", sentence.lower())
    return Fraction(_WORDS.index(word[0])) if word and word[0] in _WORDS else None


def _bold(text: str) -> list[re.Match[str]]:
    found = (_NUMBER.search(part) for part in re.findall(r"\*\*([^\s*].*?)\*\*", text))
    return [number for number in found if number][-1:]


def _formula(text: str) -> Fraction | None:
    from foreplan.tasks.maths.formulas import evaluate

    return evaluate(inner[1] if (inner := re.search(r"\$(.+)\$", text)) else text)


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
