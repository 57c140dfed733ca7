import ast
import subprocess
import sys

import pytest
from samples import BACKUP, FERRY, ROOT, TWO_CARS

SOURCE = ROOT / "src" / "foreplan"
LAYERS = (
    "core system domain strips learning search engine lm knowledge worlds tasks methods agent "
    "bench training report cli"
).split()


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield node.module


@pytest.mark.parametrize("package", sorted(p.parent.name for p in SOURCE.glob("*/__init__.py")))
def test_a_package_imports_only_from_those_above_it(package):
    allowed = LAYERS[: LAYERS.index(package) + 1]
    for path in (SOURCE / package).rglob("*.py"):
        if path == SOURCE / "learning" / "explorer.py":  # The manual's name for code of the agent.
            continue
        for top, *rest in (name.split(".") for name in imports(path)):
            if top == "foreplan":
                assert (
                    rest[0] in allowed
                    if rest
                    else package in ("agent", "bench", "training", "report", "cli")
                ), (path, rest)
            elif package == "core":
                assert top in sys.stdlib_module_names, (path, top)


def test_planning_with_rules_starts_no_heavy_library():
    program = f"""
import sys, foreplan as fp, foreplan.cli
assert fp.solve(fp.load_problem({str(FERRY)!r}, {str(TWO_CARS)!r}), "gats")
assert fp.solve(fp.load_problem({str(BACKUP)!r}), "rap", model="uniform")
print(sorted({{"torch", "transformers", "numba", "numpy", "rich"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
