"""A recorded search in Graphviz's language."""

from collections.abc import Iterator

from foreplan.core.recording import Edge, Node, Recording
from foreplan.core.words import printable

_LONGEST_LINE = 200
_MOST_LINES = 30


def as_dot(search: Recording) -> str:
    """The steps that were tried. The chosen path is bold, and a goal has a double border."""
    lines = ["digraph search {", "rankdir=LR;", 'node [shape=box, fontname="monospace"];']
    for number, node in enumerate(search["nodes"]):
        marks = ", peripheries=2" * ("goal" in node) + ", style=dashed" * ("dead_end" in node)
        lines.append(f"n{number} [label={_label(_state(search, node))}{marks}];")
    chosen = set(search["path"])
    for number, edge in enumerate(search["edges"]):
        if edge["outcome"] == "untried":
            continue
        target = f"n{edge['target']}" if "target" in edge else f"x{number}"
        if "target" not in edge:
            lines.append(f'{target} [label="{edge["outcome"]}", shape=plain];')
        marks = ", penwidth=3, weight=10" * (number in chosen)
        lines.append(f"n{edge['source']} -> {target} [label={_label(_step(edge))}{marks}];")
    return "\n  ".join(lines) + "\n}\n"


def _state(search: Recording, node: Node) -> Iterator[str]:
    yield from (search["facts"][fact] for fact in node.get("facts", ()))
    yield from node.get("picture", ())
    yield from node.get("text", "").splitlines()
    if "answer" in node:
        yield f"Answer: {node['answer']}"


def _step(edge: Edge) -> Iterator[str]:
    yield edge["action"]
    if "visits" in edge:
        yield f"visits {edge['visits']}, value {edge['value']:.3g}"


def _label(text: Iterator[str]) -> str:
    """Graphviz reads backslashes and entities in a label, and refuses a long one."""
    lines = [printable(line).replace("\n", " ") for line in text]
    lines = [line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines]
    lines = lines[:_MOST_LINES] + ["…"] * (len(lines) > _MOST_LINES)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return " + ".join(f'"{line.translate(escapes)}\\l"' for line in lines) or '""'
