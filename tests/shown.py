"""What the tests of reports share."""

from random import Random

from scripted import Scripted

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp<!--<script>"
ESCAPE = "\x1b[2J"
EGGS = "Ann has 3 boxes of 12 eggs. She breaks 5. How many are left?"


def reasoner(noise=" Who knows"):
    """Splits a sum in two. Now and then its last answer cannot be read."""
    random = Random(1)

    def say(prompt):
        last = prompt.reply.splitlines()[-1]
        if prompt.instruction.startswith("Do not solve"):
            return " How many are there?\nQ2"
        if last.startswith("Q"):
            firsts = [" How many are there?", " How many broke?"]
            return random.choice(firsts) if last == "Q1:" else " Finally, what is left?"
        if last == "A1:":
            return " 3 * 12 = 36. The answer is 36."
        return random.choice([" 36 - 5 = 31. The answer is 31.", " So the answer is 30.", noise])

    return Scripted(say, rate)


def rate(prompt, continuation):
    return -Random(ascii(prompt.plain() + continuation)).random()


def actor():
    """Knows a few steps of Blocksworld and one outcome, whether or not they fit."""
    random = Random(0)
    steps = ["unstack block C from block A", "put down block C", "pick up block B", "fly away"]

    def say(prompt):
        if prompt.reply.startswith("Plan"):
            return "\n".join(random.sample(steps[:3], 3))
        if prompt.reply.startswith("Now false"):
            return random.choice([" the hand is empty. Now true: the hand holds block B.", " Eh?"])
        return f" Why not.\nStep: {random.choice(steps)}."

    return Scripted(say, rate)
