"""The baselines that act in a simulator: ReAct (Yao et al., 2023) and LATS (Zhou et al., 2024)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from foreplan.core.result import Result, out_of_budget
from foreplan.core.world import Guide, Prediction, Rewards, World
from foreplan.lm.judging import share_of_yes, yes_or_no
from foreplan.lm.sampling import read_replies
from foreplan.methods.guided import MAX_DEPTH
from foreplan.methods.run import Run
from foreplan.search.graph import depth_limit
from foreplan.search.mcts import TreeSearch, mean_outcome
from foreplan.search.rewards import EdgeRewards
from foreplan.tasks.planning.turns import Episode, Turn, Turns, actions_taken

_LESSONS_KEPT = 3


def react(run: Run) -> Result:
    """Think, take one step, see its result. A step cannot be taken back; a wasted turn counts."""
    world, limit = run.subject.world, run.options.get("max_depth", MAX_DEPTH)
    turns, episode = Turns(world, run.subject.wording), Episode(world.start())
    trail = run.recorder.new_walk(_Proposed(run)) if run.recorder else None
    while not world.is_goal(episode.state):
        if len(episode.history) == limit:
            return out_of_budget(depth_limit(limit))
        if not world.actions(episode.state):
            return Result("not_found", "the model walked into a state where no step is possible")
        request = turns.request(episode, 0.0, 1)
        ((turn,),) = read_replies(run.model, [request], partial(turns.read, episode.state))
        turn = turn or Turn("", "(none)", None)
        episode = turns.take(episode, turn)
        if trail:
            trail.extend((turn, 1.0))
    return run.subject.replay(actions_taken(episode), "found by ReAct; not proved the cheapest")


class _Proposed(World[Episode, tuple[Turn, float]], Guide[Episode, tuple[Turn, float]]):
    """The model proposes and values the turns. The simulator says what they do."""

    exact = False

    def __init__(self, run: Run) -> None:
        self.run, self.truth = run, run.subject.world
        self.turns = Turns(self.truth, run.subject.wording)

    def start(self) -> Episode:
        return Episode(self.truth.start())

    def actions(self, state: Episode) -> list[tuple[Turn, float]]:
        """Each possible step that was proposed, with its share of the proposals."""
        if not self.truth.actions(state.state):
            return []
        options = self.run.options
        count = options.get("proposals", 5)
        request = self.turns.request(state, options.get("temperature", 1.0), count)
        (turns,) = read_replies(self.run.model, [request], partial(self.turns.read, state.state))
        named = [
            (self.turns.wording.step(t.action), t) for t in turns if t and t.action is not None
        ]
        first = dict(named[::-1])
        return [
            (first[step], votes / count) for step, votes in Counter(s for s, _ in named).items()
        ]

    def predict(self, state: Episode, action: tuple[Turn, float]) -> Prediction:
        return Prediction(self.turns.take(state, action[0]))

    def is_goal(self, state: Episode) -> bool:
        return self.truth.is_goal(state.state)

    def before(self, state: Episode, actions: Sequence[tuple[Turn, float]]) -> Sequence[Rewards]:
        """Half the model's verdict, which has seen what the step did, and half self-consistency."""
        prompts = self.turns.wording.judge_prompts(state.state, [t.action for t, _ in actions])
        seen = [self.turns.take(state, turn).history[-1][1] for turn, _ in actions]
        told = [
            yes_or_no(replace(prompt, question=f"{prompt.question}\nResult: {result}"))
            for prompt, result in zip(prompts, seen, strict=True)
        ]
        verdicts = map(share_of_yes, self.run.model.answer(told))
        return [{"value": (v + share) / 2} for v, (_, share) in zip(verdicts, actions, strict=True)]

    def reflect(self, episode: Episode) -> None:
        request = self.turns.reflecting(episode)
        ((lesson,),) = read_replies(self.run.model, [request], lambda text: text.strip() or None)
        if lesson:
            self.turns.lessons = [*self.turns.lessons, lesson][-_LESSONS_KEPT:]


def lats(run: Run) -> Result:
    """Tree search over ReAct's turns. It learns from each failure, and ends at a success."""
    world = _Proposed(run)
    graph = run.new_graph(world)
    search = TreeSearch(
        EdgeRewards(graph, world, {"value": 1}),
        max_depth=run.options.get("max_depth", MAX_DEPTH),
        exploration=run.options.get("exploration", 1.0),
        seed=run.seed,
        backup=mean_outcome,
    )
    iterations = run.options.get("iterations", 10)

    def go_on(path: list[int]) -> bool:
        node = graph.target[path[-1]]
        if not graph.is_goal[node] and len(search.iterations) < iterations:
            world.reflect(graph.state[node])
        return not graph.is_goal[node]

    limit = search.run(iterations, go_on)
    for node, at_goal in enumerate(graph.is_goal):
        if at_goal:
            graph.note_choice(graph.path_to(node))
            how = "found by LATS; not proved the cheapest"
            return run.subject.replay(actions_taken(graph.state[node]), how)
    if limit:
        return out_of_budget(limit)
    return Result("not_found", "every step that the model proposed was tried, and none led there")
