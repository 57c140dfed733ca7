import asyncio
import enum
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

import foreplan as fp


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


def test_arguments_arrive_with_their_types():
    got = []

    @fp.tool(adds=["made(?count, ?size, ?rush, ?where, ?mode)"])
    def make(count: int, /, size: Size, rush: bool, where: Path, mode: Literal["a"], note="none"):
        got.append((count, size, rush, where, mode, note))

    agent = fp.Agent([make], lambda: [("made", *one[:5]) for one in got])
    assert not agent.run(["made(many, l, true, out/x, a)"])
    assert agent.run(["made(3, l, true, out/x, a)"])
    assert got == [(3, Size.LARGE, True, Path("out/x"), "a", "none")]


class Shop:
    def __init__(self, others=0):
        self.orders = [{"id": n, "owner": f"c{n}", "item": "x"} for n in range(others)]

    def observe(self):
        return {"order": self.orders}

    @fp.tool(adds=["order(?result)", "owner(?result, ?customer)", "item(?result, ?item)"])
    def create(self, customer: str, item: str) -> int:
        self.orders.append({"id": len(self.orders), "owner": customer, "item": item})
        return len(self.orders) - 1

    @fp.tool(requires=["owner(?order, ?who)"], adds=["paid(?order)"])
    def pay(self, order: int):
        self.orders[order]["paid"] = True


@pytest.mark.parametrize("others", [0, 2000])
def test_a_result_feeds_a_later_call(others):
    shop = Shop(others)
    goal = ["owner(?a, ann)", "item(?a, pen)", "paid(?a)", "owner(?b, bob)", "paid(?b)"]
    outcome = fp.Agent([shop.create, shop.pay], shop.observe).run([*goal, "item(?b, ink)"])
    assert outcome and outcome.replans == 0 and len(outcome.steps) == 4
    assert {one["owner"] for one in shop.orders if one.get("paid")} == {"ann", "bob"}


def test_a_result_that_was_lost_is_taken_from_the_observation():
    shop = Shop()

    @fp.tool(adds=["order(?result)", "owner(?result, ?customer)", "item(?result, pen)"])
    def create(customer: str):
        shop.create(customer, "pen")
        raise TimeoutError

    assert fp.Agent([create, shop.pay], shop.observe).run(["owner(?a, ann)", "paid(?a)"])
    assert len(shop.orders) == 1


def test_what_a_tool_with_no_rules_returns_is_learned():
    shop = Shop()

    @fp.tool(irreversible=False)
    def open_order(owner: str) -> int:
        return shop.create(owner, "pen")

    agent = fp.Agent([open_order, shop.pay], shop.observe, experiments=5)
    assert agent.run(["owner(?a, ann)", "paid(?a)"])
    steps = agent.run(["owner(?a, bob)", "paid(?a)"]).steps
    assert [(step.call, step.status) for step in steps] == [
        ("open_order(bob)", "done"),
        ("pay(1)", "done"),
    ]


@pytest.mark.parametrize("how", ["sync", "async", "notebook"])
def test_sync_and_async_functions_mix_and_hangs_end(how):
    state, loops = set(), set()

    @fp.tool(adds=["a"], idempotent=True, timeout=0.05)
    async def stuck():
        await asyncio.sleep(30)

    @fp.tool(adds=["a"], cost=3, irreversible=True)
    async def first():
        loops.add(asyncio.get_running_loop())
        state.add("a")

    async def observe():
        return state

    async def approve(request):
        return request.tool == "first"

    second = fp.tool(lambda: state.add("b"), name="second", requires=["a"], adds=["b"])
    agent = fp.Agent([stuck, first, second], observe, approve=approve, within=0)

    async def main():
        outcome = await agent.arun("b") if how == "async" else agent.run("b")
        assert (loops == {asyncio.get_running_loop()}) == (how == "async")
        return outcome

    outcome = agent.run("b") if how == "sync" else asyncio.run(main())
    assert [step.status for step in outcome.steps] == ["timeout", "done", "done"]


def test_tools_may_use_a_connection_of_the_calling_thread():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE facts (name)")
    note = fp.tool(
        lambda: database.execute("INSERT INTO facts VALUES ('done')"), name="note", adds=["done"]
    )
    assert fp.Agent([note], lambda: database.execute("SELECT * FROM facts").fetchall()).run("done")


def test_a_json_state_is_read_as_facts():
    @dataclass
    class Disk:
        free: float

    state = {
        "up": True,
        "frozen": False,
        "branch": "main",
        "tested": ["api"],
        "link": [["a", "b"]],
        "size": {"api": 3, "db": None},
        "order": [{"id": 7, "paid": True, "items": ["pen"]}],
        "disk": {"sda": Disk(0.5)},
    }
    assert " ".join(sorted(fp.Agent([], lambda: state).run("up").state)) == (
        "branch(main) disk(sda) free(sda, 0.5) items(7, pen) link(a, b) order(7) paid(7) "
        "size(api, 3) tested(api) up"
    )


def test_a_name_with_two_numbers_of_arguments_does_no_harm():
    state = {"tag(a)", "tag(a, b)", "locked(db)"}
    unlock = fp.tool(lambda x: state.remove(f"locked({x})"), name="unlock", removes=["locked(?x)"])
    assert fp.Agent([unlock], state.copy).run(["not locked(db)"]).state == ["tag(a)", "tag/2(a, b)"]


def deploy(service: str):
    pass


def upload(files: list[str]):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fp.tool(deploy, add=["x"]), 'Did you mean "adds"'),
        (lambda: fp.tool(deploy, adds="live(?service)"), "list of facts"),
        (lambda: fp.tool(deploy, adds=["live(?servce)"]), r'Did you mean "\?service"'),
        (lambda: fp.tool(deploy, requires=["a(?servce)"], adds=["b(?service)"]), "not a param"),
        (lambda: fp.tool(deploy, adds=["live(service)"]), r'as "\?service"'),
        (lambda: fp.tool(deploy, adds=["not live(?service)"]), "no place in adds"),
        (lambda: fp.tool(deploy, requires=["a(?service, ?result)"]), "only after the call"),
        (lambda: fp.tool(deploy, irreversible="no"), "True or False"),
        (lambda: fp.tool(deploy, cost=-1), "0 or more"),
        (lambda: fp.tool(upload), 'no fact can supply "files"'),
        (lambda: fp.Agent([deploy, deploy], list), "two tools"),
        (lambda: fp.Agent([deploy], ["a"]), "observe must be a function"),
        (lambda: fp.Agent([deploy], list, tries=0), "above 0"),
        (lambda: fp.Agent([deploy], lambda: None).run("a"), "facts or a dict"),
        (lambda: fp.Agent([deploy], list).run([]), "list of facts"),
        (lambda: fp.Agent([deploy], list).run("a", max_step=1), '"max_steps"'),
        (lambda: fp.Agent([deploy], list).run("get the api live"), "needs a model"),
        (lambda: fp.Agent([deploy], lambda: ["live(a, b)"]).run("live(a)"), "1 argument in"),
    ],
)
def test_mistakes_are_named_before_anything_runs(make, message):
    with pytest.raises(fp.InputError, match=message):
        make()
