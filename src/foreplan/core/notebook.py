"""Values that show themselves in a notebook."""

from importlib import import_module


class Shown:
    def _repr_html_(self) -> str:
        # The one call up the layers: a notebook asks the value itself. Only then is it loaded.
        html: str = import_module("foreplan.report.pages").for_notebook(self)
        return html
