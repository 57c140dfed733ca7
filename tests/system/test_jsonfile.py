import json

import pytest

from foreplan.core.errors import InputError
from foreplan.system.files import Source
from foreplan.system.jsonfile import read_json


@pytest.mark.parametrize("bad", range(5))
def test_a_wrong_type_under_a_key_of_the_users_is_shown_at_its_line(bad):
    value = {"first": {"a": [1]}, "second": {f"k{n}": ["x" if n == bad else n] for n in range(5)}}
    text = json.dumps(value, indent=1)
    line = text[: text.index('"x"')].count("\n") + 1
    with pytest.raises(InputError, match=rf"^file:{line}:.* in second\.k{bad}\[0\]"):
        read_json(Source("file", text), dict[str, dict[str, list[int]]])
