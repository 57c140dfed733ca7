"""An environment of one's own: `foreplan train examples/counter.py:level --out DIR`."""


class Counter:
    """Reach the target by adding 1, taking 1 away, or doubling. Stay between 0 and 30."""

    def __init__(self, first, target):
        self.first, self.target = first, target

    def start(self):
        return self.first

    def actions(self, number):
        return [name for name in ("add", "take", "double") if 0 <= self.step(number, name) <= 30]

    def step(self, number, action):
        return {"add": number + 1, "take": number - 1, "double": 2 * number}[action]

    def goal(self, number):
        return number == self.target

    def describe(self, number):
        return f"{number}, and the target is {self.target}"


def level(random):
    return Counter(random.randrange(15), random.randrange(30))
