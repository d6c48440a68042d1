"""Made-up runs, and an advisor that has learned from them."""

from aiobr_graph.prediction.advisor import Predictor
from aiobr_graph.prediction.features import RunSoFar
from aiobr_graph.prediction.learned_model import load
from aiobr_graph.prediction.learning import learn
from tests.rules import worlds

graph_of = worlds.graph_of


def run(goal, *steps, outcome="success", **facts):
    return worlds.run(steps, outcome, goal, **facts)


class Taught:
    def __init__(self, runs, previous=None):
        self.advisor = Predictor(load(learn(graph_of(runs), previous)))

    def suggest(self, goal, *steps, cue=None):
        return self.advisor.suggest(RunSoFar(goal, run(goal, *steps).steps, cue), len(steps), 1000)

    def first(self, goal, *steps, cue=None):
        return self.suggest(goal, *steps, cue=cue)[0].trigger

    def assess(self, goal, *steps):
        return self.advisor.assess(RunSoFar(goal, run(goal, *steps).steps, None))
