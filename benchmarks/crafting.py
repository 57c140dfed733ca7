"""Plancraft's test tasks as numeric problems, beside its authors' planner in the same run.

python benchmarks/crafting.py [--split test] [--limit 10]

Plancraft is in no extra, since it would bring its language-model stack. Give it a folder:

pip install --no-deps --target FOLDER plancraft loguru pydantic-settings python-dotenv
PYTHONPATH=FOLDER python benchmarks/crafting.py

It also imports numpy, pillow, pydantic and networkx. A planner sees only a task's inventory and
target, and the recipes. Plancraft's environment plays each answer and gives the reward.
"""

import argparse
from collections import Counter, defaultdict
from copy import deepcopy
from itertools import groupby
from statistics import mean, median
from time import perf_counter
from typing import NamedTuple

from plancraft.environment import planner as authors
from plancraft.environment.actions import MoveAction, SmeltAction, StopAction
from plancraft.environment.items import ALL_ITEMS
from plancraft.environment.recipes import RECIPES, id_to_item
from plancraft.simple import PlancraftGymWrapper, get_plancraft_examples

import foreplan as fp
from foreplan.strips.native import MACHINE_CODE
from foreplan.strips.pddl import read_domain, read_problem
from foreplan.system.files import Source

OUTPUT, STORAGE = 0, range(10, 46)
USUAL_MOVES = 30
"""Where Plancraft ends an episode by default."""


class Recipe(NamedTuple):
    result: str
    count: int
    cells: tuple[tuple[int, tuple[str, ...]], ...]
    """Each slot of the grid that it fills, with the items that may lie there."""
    smelts: bool = False


def recipes():
    for recipe in (recipe for some in RECIPES.values() for recipe in some):
        made = recipe.result.item, recipe.result.count
        if recipe.recipe_type == "smelting":
            for item in recipe.ingredient:
                yield Recipe(*made, ((1, (item,)),), smelts=True)
        elif recipe.recipe_type == "shapeless":
            for counts in recipe.ingredients:
                items = [(item,) for item in Counter(counts).elements()]
                yield Recipe(*made, tuple(enumerate(items, 1)))
        else:
            cells = [
                (3 * row + column + 1, tuple(sorted(items)))
                for row, line in enumerate(recipe.kernel)
                for column, numbers in enumerate(line)
                if None not in (items := set(map(id_to_item, numbers)))
            ]
            yield Recipe(*made, tuple(cells))


class Encoding:
    """A count for each item, and an action of cost 1 for each recipe.

    Where a cell takes any of several items, such as any planks, the recipe draws on a pile. A free
    action puts an item on the pile, so one recipe can mix them.
    """

    def __init__(self):
        self.recipes = {f"make-{n}": recipe for n, recipe in enumerate(sorted(set(recipes())))}
        choices = {items for recipe in self.recipes.values() for _, items in recipe.cells}
        self.piles = {items: f"pile-{n}" for n, items in enumerate(sorted(choices)) if items[1:]}
        actions = [self._action(name, recipe) for name, recipe in self.recipes.items()]
        actions += [
            f"(:action {pile} :parameters (?item)"
            f" :precondition (and (fits ?item {pile}) (>= (have ?item) 1))"
            f" :effect (and (decrease (have ?item) 1) (increase (have {pile}) 1)))"
            for pile in self.piles.values()
        ]
        self._things = [*ALL_ITEMS, *self.piles.values()]
        self._domain = read_domain(
            Source(
                "recipes",
                f"(define (domain crafting) (:constants {' '.join(self._things)})"
                " (:predicates (fits ?item ?pile)) (:functions (have ?item) (total-cost))"
                f" {' '.join(actions)})",
            )
        )

    def _action(self, name, recipe):
        uses = Counter(self.piles.get(items, items[0]) for _, items in recipe.cells).items()
        needs = " ".join(f"(>= (have {item}) {count})" for item, count in uses)
        takes = " ".join(f"(decrease (have {item}) {count})" for item, count in uses)
        return (
            f"(:action {name} :precondition (and {needs}) :effect (and {takes}"
            f" (increase (have {recipe.result}) {recipe.count}) (increase (total-cost) 1)))"
        )

    def problem(self, inventory, target):
        init = [f"(= (have {thing}) {inventory.get(thing, 0)})" for thing in self._things]
        init += [f"(fits {item} {pile})" for items, pile in self.piles.items() for item in items]
        text = (
            f"(define (problem task) (:init {' '.join(init)})"
            f" (:goal (>= (have {target}) 1)) (:metric minimize (total-cost)))"
        )
        return read_problem(Source("task", text), self._domain)

    def crafts(self, steps):
        """Each recipe of a plan, with the item for each of its slots."""
        piled = defaultdict(list)
        for name, *arguments in steps:
            if arguments:
                piled[name] += arguments
                continue
            recipe = self.recipes[name]
            cells = [
                (slot, piled[self.piles[items]].pop() if items[1:] else items[0])
                for slot, items in recipe.cells
            ]
            yield recipe, cells


def moves(crafts, slots):
    """Plancraft's actions. `slots` is its inventory, which each action is to change in turn."""

    def take(item, wanted):
        while wanted:
            slot = next(s for s in STORAGE if s in slots and slots[s]["type"] == item)
            wanted -= (quantity := min(wanted, slots[slot]["quantity"]))
            yield slot, quantity

    def room(item, quantity):
        most = authors.MAX_STACK_SIZE[item] - quantity
        alike = [s for s in STORAGE if s in slots and slots[s]["type"] == item]
        fitting = [slot for slot in alike if slots[slot]["quantity"] <= most]
        return (fitting or [slot for slot in STORAGE if slot not in slots])[0]

    for (recipe, cells), repeats in groupby(crafts):
        left = len(list(repeats))
        while left:
            # A recipe that is used several times in a row is laid out once, in stacks.
            left -= (times := min(left, *[authors.MAX_STACK_SIZE[item] for _, item in cells]))
            for cell, item in cells:
                for slot, quantity in take(item, times):
                    kind = SmeltAction if recipe.smelts else MoveAction
                    target = room(recipe.result, quantity) if recipe.smelts else cell
                    yield kind(slot_from=slot, slot_to=target, quantity=quantity)
            for _ in range(0 if recipe.smelts else times):
                target = room(recipe.result, recipe.count)
                yield MoveAction(slot_from=OUTPUT, slot_to=target, quantity=recipe.count)


class Answer(NamedTuple):
    seconds: float
    recipes: int | None
    actions: object
    """From the environment's inventory to the actions to play."""


def by_foreplan(encoding, inventory, target, limit):
    started = perf_counter()
    result = fp.solve(encoding.problem(inventory, target), time_limit=limit)
    seconds = perf_counter() - started
    if result:
        return Answer(seconds, result.cost, lambda s: moves(encoding.crafts(result.actions), s))
    return Answer(seconds, None, lambda _: [StopAction()] if result.status == "unsolvable" else [])


def by_authors(inventory, target, limit):
    """Its search returns None for no plan and for a timeout alike, so the clock tells which."""
    started = perf_counter()
    plan = authors.optimal_planner(target, inventory, timeout=limit)
    seconds = perf_counter() - started
    if plan is None:
        return Answer(seconds, None, lambda _: [StopAction()] if seconds < limit else [])

    def actions(slots):
        slots = deepcopy(slots)
        for recipe, after in plan:
            some, slots, _ = authors.decompose_subgoal(slots, recipe, after)
            yield from some

    return Answer(seconds, len(plan), actions)


def played(example, answer):
    """The number of actions up to the reward. None if there is no reward."""
    game = PlancraftGymWrapper(deepcopy(example), max_steps=10_000, resolution="low")
    for action in answer.actions(game.environment.state):
        _, reward, ended, _, _ = game.step(str(action))
        if ended:
            return game.current_step if reward else None
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=float, default=10, help="seconds for each task")
    given = parser.parse_args()
    MACHINE_CODE.wait()
    encoding, examples = Encoding(), get_plancraft_examples(given.split)
    planners = {"foreplan": lambda *task: by_foreplan(encoding, *task), "authors": by_authors}
    rows = {name: [] for name in planners}
    for example in examples:
        inventory = authors.get_inventory_counter(example.slotted_inventory)
        for name, planner in planners.items():
            answer = planner(dict(inventory), example.target, given.limit)
            rows[name].append((example, answer, count := played(example, answer)))
            if count is None:
                claim = "no plan" if answer.recipes is None else f"{answer.recipes} recipes"
                print(f"{name} misses {example.id}: {claim}, {answer.seconds:.1f} s", flush=True)
    impossible = sum(example.impossible for example in examples)
    print(
        f"\n| Planner | Crafted, of {len(examples) - impossible} | within {USUAL_MOVES} actions "
        f"| Shown impossible, of {impossible} | Median | Mean | Slowest |\n" + "|---" * 7 + "|"
    )
    for name, row in rows.items():
        crafted = [count for example, _, count in row if count and not example.impossible]
        refuted = sum(bool(count) for example, _, count in row if example.impossible)
        times = [answer.seconds for _, answer, _ in row]
        print(
            f"| {name} | {len(crafted)} | {sum(count <= USUAL_MOVES for count in crafted)} "
            f"| {refuted} | {median(times):.4f} s | {mean(times):.3f} s | {max(times):.2f} s |"
        )
    pairs = [(a[1].recipes, b[1].recipes) for a, b in zip(*rows.values(), strict=True)]
    both = [(ours, theirs) for ours, theirs in pairs if ours and theirs]
    print(
        f"\nOf {len(both)} tasks with a plan from both, foreplan's has fewer recipes in "
        f"{sum(a < b for a, b in both)} and more in {sum(a > b for a, b in both)}."
    )


if __name__ == "__main__":
    main()
