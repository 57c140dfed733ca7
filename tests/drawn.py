"""Tree search on a graph drawn by hand."""

from foreplan.core.world import Guide, NoState, Prediction, World
from foreplan.search.graph import Graph
from foreplan.search.mcts import TreeSearch
from foreplan.search.rewards import EdgeRewards


class Drawn(World, Guide):
    """A graph drawn by hand: {state: {next state: (cheap reward, full reward)}}."""

    def __init__(self, arrows):
        self.arrows, self.predicted = arrows, []

    def start(self):
        return "root"

    def actions(self, state):
        return list(self.arrows.get(state, ()))

    def predict(self, state, action):
        self.predicted.append(action)
        return NoState.UNKNOWN if action == "junk" else Prediction(action)

    def is_goal(self, state):
        return state.startswith("goal")

    def key(self, state):
        return state

    def before(self, state, actions):
        return [{"r": self.arrows[state][action][0]} for action in actions]

    def after(self, state, action, prediction):
        return {"r": self.arrows[state][action][1]}


def searched(arrows, iterations, **options):
    world = Drawn(arrows)
    search = TreeSearch(EdgeRewards(Graph(world), world, {"r": 1}), **{"max_depth": 9} | options)
    search.limit = search.run(iterations)
    search.paths = [[search.graph.action[edge] for edge in path] for path in search.iterations]
    return search
