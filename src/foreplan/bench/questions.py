"""Suites of questions."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from foreplan.bench.cases import QuestionCase
from foreplan.bench.records import Record, read_records
from foreplan.core.errors import InputError
from foreplan.core.words import counted
from foreplan.system.files import read_source
from foreplan.system.jsonfile import error_at, read_json
from foreplan.tasks.choice.question import ChoiceQuestion
from foreplan.tasks.logic.generator import random_puzzle
from foreplan.tasks.logic.question import LogicQuestion
from foreplan.tasks.maths.numbers import only_number, shown
from foreplan.tasks.maths.question import MathQuestion

_VERDICTS = {"true": "True", "yes": "True", "false": "False", "no": "False"}


class _Proved(msgspec.Struct):
    question: str
    query: str
    chain_of_thought: list[str]
    answer: str


class _ProntoEntry(msgspec.Struct):
    test_example: _Proved


def prontoqa(path: Path) -> Iterator[QuestionCase]:
    source = read_source(path)
    for name, entry in read_json(source, dict[str, _ProntoEntry]).items():
        one = entry.test_example
        try:
            yield _proof_case(name, f"{one.question} {one.query}", one.answer, one.chain_of_thought)
        except InputError as error:
            raise error_at(source, [name, "test_example"], str(error)) from None


def generated_proofs(random: Random, index: int) -> QuestionCase:
    puzzle = random_puzzle(random, 3 + index % 3)
    return _proof_case(f"logic-{index + 1}", puzzle.text, puzzle.answer, puzzle.proof)


def _proof_case(name: str, text: str, answer: str, proof: list[str]) -> QuestionCase:
    hops = counted(len(proof) // 2, "hop")
    return QuestionCase(name, hops, LogicQuestion(text), _verdict(answer), proof[::2])


def questions(path: Path, task: str | None = None) -> Iterator[QuestionCase]:
    """With no `task`, each record says its own, or shows it by its options or its answer."""
    seen: set[str] = set()
    for number, record in enumerate(read_records(path), 1):
        name = str(record.fields.get("id", record.fields.get("question_id", number)))
        try:
            if name in seen:
                raise InputError(f'the id "{name}" is used twice.')
            seen.add(name)
            yield _case(name, record, task)
        except InputError as error:
            raise record.error(error) from None


def _case(name: str, record: Record, task: str | None) -> QuestionCase:
    fields = record.fields
    for needed in ("question", "answer"):
        if not isinstance(fields.get(needed), str if needed == "question" else str | int | float):
            raise InputError(f'the "{needed}" is missing, or is not text.')
    text = "\n".join(
        str(fields[key]) for key in ("context", "passage", "question") if key in fields
    )
    answer, options = str(fields["answer"]), fields.get("options", fields.get("choices"))
    group = str(fields.get("category", "all"))
    shape = "choice" if options is not None else "logic" if answer.lower() in _VERDICTS else "math"
    match task or str(fields.get("task", shape)).lower():
        case "math" | "maths":
            return QuestionCase(name, group, MathQuestion(text), _number(answer, record))
        case "logic":
            return QuestionCase(name, group, LogicQuestion(text), _verdict(answer))
        case "choice":
            question = ChoiceQuestion(text, _options(options))
            if answer in map(str, range(len(question.options) + 1)):
                raise InputError(
                    f"the answer {answer} could be an option's place, from 0 or from 1, or its "
                    "text. Give its letter."
                )
            if (letter := question.read(answer)) is None:
                raise InputError(f'the answer "{answer}" is not the letter or text of an option.')
            return QuestionCase(name, group, question, letter)
        case other:
            raise InputError(f'the task must be math, logic or choice, not "{other}".')


def _number(answer: str, record: Record) -> str:
    if record.decimal_comma and re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", answer):
        raise InputError(
            f'the answer "{answer}" could be thousands or a decimal. Write it with no separator, '
            "or with a fourth decimal."
        )
    if (number := only_number(answer)) is None:
        raise InputError(
            f'the answer "{answer[-60:]}" is not one number (with no unit, and "." for decimals), '
            "nor true or false."
        )
    return shown(number)


def _verdict(answer: str) -> str:
    if answer.strip().lower() not in _VERDICTS:
        raise InputError(f'the answer must be true or false, not "{answer}".')
    return _VERDICTS[answer.strip().lower()]


def _options(given: Any) -> list[str]:
    try:
        options = json.loads(given) if isinstance(given, str) else given
        return [str(one) for one in msgspec.convert(options, list[str | int | float])]
    except (ValueError, RecursionError, msgspec.ValidationError):
        raise InputError('"options" must be a JSON list, such as ["red", "blue"].') from None
