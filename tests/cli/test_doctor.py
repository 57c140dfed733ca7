import json

from servers import SMALL
from standin import StandIn

from foreplan.cli import doctor, main


def test_a_missing_part_is_named_with_its_extra(capsys, monkeypatch):
    monkeypatch.setattr(doctor, "_version", lambda name: None if name == "ray" else "1.0")
    assert main(["doctor"]) == 0
    shown = capsys.readouterr().out
    assert 'lacks ray: pip install "foreplan[ray]"' in shown
    assert "torch 1.0" in shown
    assert "at bfloat16" in shown


def test_a_local_model_is_tried(capsys):
    assert main(["doctor", "--model", SMALL, "--json"]) == 0
    model = json.loads(capsys.readouterr().out)["model"]
    assert (model["scoring"], model["context"]) == ("exact", 8192)
    assert model["scores"]["Paris"] > model["scores"]["Oslo"]


def test_a_servers_abilities_are_shown_and_its_failure_is_exit_code_3(capsys):
    with StandIn("reasoning") as server:
        assert main(["doctor", "--model", "openai:toy", "--base-url", server.url]) == 0
        shown = capsys.readouterr().out
        assert main(["doctor", "--model", "openai:big", "--base-url", server.url, "--json"]) == 3
    assert "sampled votes" in shown
    assert "kept out of answers" in shown
    assert "does not exist" in json.loads(capsys.readouterr().out)["error"]
