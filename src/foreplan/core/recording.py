"""A search as it is kept for people to look at: plain JSON values, which docs/reports.md describes.

Nodes, edges, facts and lines are referred to by their places in their lists.
"""

import base64
import json
import zlib
from typing import Literal, NotRequired, TypedDict

VERSION = 1


class Node(TypedDict, total=False):
    parent: int
    """The edge under which it is drawn. The start, node 0, has none."""
    facts: list[int]
    text: str
    picture: list[str]
    answer: str
    goal: bool
    dead_end: bool


class Edge(TypedDict, total=False):
    source: int
    action: str
    outcome: Literal["reached", "untried", "illegal", "unknown"]
    target: int
    listed: int
    tried: int
    """These two are numbers of iterations, from 1."""
    layer: str
    confidence: float
    visits: int
    value: float
    reward: float
    rewards: dict[str, float]


class Iteration(TypedDict):
    node: int
    """Where it ended."""
    path: list[int]
    """The edges that it visited, and in `values` what each was then worth."""
    values: list[float]


Purpose = Literal["propose", "judge", "predict", "other"]


class ModelCall(TypedDict):
    purpose: Purpose
    node: NotRequired[int]
    edge: NotRequired[int]
    prompt: int
    """Its last line."""
    kind: Literal["generate", "score", "next_token"]
    texts: list[str]
    """The samples, the continuations that were scored, or the likeliest tokens."""
    logprobs: list[float]
    unusable: list[int]
    cut_off: list[int]
    prompt_tokens: int
    generated_tokens: int


Line = tuple[int, str, str]
"""The line before it, or -1; the role of the turn that it begins, if it does; and its text."""


class Scene(TypedDict, total=False):
    """What holds for a whole search."""

    title: str
    goal: list[str]
    goal_formulas: list[str]
    note: str
    facts: list[str]
    always: list[str]
    """The facts of every state, which nodes leave out."""
    blocks: bool
    legend: dict[str, str]


class Recording(Scene):
    version: int
    nodes: list[Node]
    edges: list[Edge]
    edges_left_out: int
    path: list[int]
    iterations: list[Iteration]
    calls: list[ModelCall]
    lines: list[Line]


def strict_json(value: object) -> str:
    """JSON that any reader takes: ASCII, with null for a number that is not finite."""
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    except ValueError:
        return strict_json(json.loads(json.dumps(value), parse_constant=lambda _: None))


def packed(recording: Recording) -> str:
    """Compressed, as text that a row of a file or a page can hold."""
    return base64.b64encode(zlib.compress(strict_json(recording).encode())).decode()
