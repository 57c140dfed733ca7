import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreplan.domain.secrets import has_secret, is_secret_name, masked
from foreplan.domain.syntax import as_call
from foreplan.domain.terms import Secret, Variable, revealed

SECRET = """password PASSWORD smtp_password smtpPassword passwd passphrase password_hash api_key
apiKey APIKey apikey X-Api-Key token tokens refresh_token client_secret AWS_SECRET_ACCESS_KEY
private_key credentials Authorization cookie cvv account.password""".split()

PLAIN = """key sort_key public_key passenger passport bypass tokenizer secretary has_password
needsToken max_tokens token_count password_expired cookie_banner""".split()


@pytest.mark.parametrize("name", SECRET)
def test_a_name_like_password_marks_a_secret(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", PLAIN)
def test_a_name_that_only_resembles_or_describes_a_secret_marks_none(name):
    assert not is_secret_name(name)


def test_only_the_last_term_of_a_secret_fact_is_masked():
    fact = masked(("password", "mira", "plum-tree"))
    assert as_call(fact) == "password(mira, ***)" and has_secret(fact)


@pytest.mark.parametrize("atom", [("token",), ("token", Variable("?value")), ("city", "oslo")])
def test_a_flag_a_variable_and_a_plain_fact_stay_as_they_are(atom):
    assert masked(atom) == atom and not has_secret(masked(atom))


@given(st.text())
def test_a_secret_is_written_as_stars_in_every_way(value):
    secret = Secret(value)
    assert {str(secret), f"{secret}", "".join([secret]), repr(secret).strip("'")} == {"***"}
    assert json.dumps({"value": [secret]}) == '{"value": ["***"]}'


@given(st.text(max_size=3), st.text(max_size=3))
def test_secrets_compare_and_hash_as_their_values(first, second):
    assert (Secret(first) == Secret(second)) == (first == second)
    assert (Secret(first) != second) == (first != second)
    assert ("token", first) in {masked(("token", first))}


@given(st.text())
def test_masking_twice_keeps_the_value(value):
    assert str.__eq__(revealed(masked(masked(("token", value)))[-1]), value)
