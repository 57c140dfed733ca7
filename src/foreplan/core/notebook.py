"""Values that show themselves in a notebook."""

from collections.abc import Callable
from typing import Any, ClassVar


class Shown:
    renderer: ClassVar[Callable[[Any], str]]
    """From a value to its HTML. The package sets it on import."""

    def _repr_html_(self) -> str:
        return Shown.renderer(self)
