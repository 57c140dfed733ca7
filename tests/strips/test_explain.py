import pytest
from naive import tool, tool_task
from samples import FERRY, TWO_CARS

import foreplan as fp


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        (
            tool_task(["a"], ["g"], tool("ship", ["a", "key"], ["g"])),
            "the goal (g) cannot be reached: (ship) needs (key); "
            "(key) is not true at the start, and no action adds it",
        ),
        (
            tool_task([], ["g"], tool("x", ["h"], ["g"]), tool("y", ["g"], ["h"])),
            "the goal (g) cannot be reached: (x) needs (h); (y) needs (g), in a circle",
        ),
        (
            tool_task(["Built"], ["built"]),
            "the goal (built) cannot be reached: (built) is not true at the start, "
            'and no action adds it (is it meant to be "Built"?)',
        ),
        (
            tool_task(
                ["coin"],
                ["meal"],
                tool("buy_egg", ["coin"], ["egg"], ["coin"]),
                tool("buy_ham", ["coin"], ["ham"], ["coin"]),
                tool("cook", ["egg", "ham"], ["meal"]),
            ),
            "the goal (meal) cannot be reached: "
            "(cook) needs (egg) and (ham), which never hold together",
        ),
    ],
)
@pytest.mark.parametrize("method", ["auto", "gats", "bfs", "rap"])
def test_the_reason_names_the_goal_and_what_is_missing(task, reason, method):
    result = fp.solve(task, method, model="uniform")
    assert (result.status, result.reason) == ("unsolvable", reason)


def test_the_reason_follows_rules_with_parameters():
    problem = TWO_CARS.read_text().replace("(at taxi south) ", "")
    assert fp.solve(fp.parse_problem(FERRY.read_text(), problem)).reason == (
        "the goal (at taxi isle) cannot be reached: (land taxi isle) needs (aboard taxi); "
        "(board taxi ?p) needs (at taxi ?p); (land taxi ?p) needs (aboard taxi), in a circle"
    )


def test_a_long_chain_is_cut_to_its_two_ends():
    chain = [tool(f"t{n}", [f"s{n}"], [f"s{n + 1}"]) for n in range(3000)]
    assert fp.solve(tool_task([], ["s3000"], *chain)).reason == (
        "the goal (s3000) cannot be reached: (t2999) needs (s2999); 2998 more steps back; "
        "(t0) needs (s0); (s0) is not true at the start, and no action adds it"
    )
