"""Scores from a server that cannot score text: the continuations become a labelled question.

The scores are then logarithms of shares among the continuations, which is all that a search needs.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from foreplan.core.model import Chat, Prompt, Reply, Score
from foreplan.core.seeds import stable_seed
from foreplan.lm.server.chat import ChatRoute, Said
from foreplan.lm.server.gate import together

VOTES = 8
_UNSEEN = 0.1  # The votes granted to each choice, so that no share is zero.
_LEAST_MASS = 0.01  # With less on the labels, the model was about to say something else.
_RULED_OUT = -9999.0  # Stands for minus infinity, which JSON lacks.
_ONE = "Which option is the best {}? Answer with its letter alone."
_SEVERAL = (
    "Which options are a true {}? There may be several. "
    "Answer with their numbers alone, separated by commas, or with 0 if none is."
)
_LETTER = re.compile(
    r"\W*(?i:(?:the )?(?:best )?(?:answer|option)(?: is)?\W+)*([A-Z])(?![\w'])(?! \w)"
)


async def has_top_logprobs(route: ChatRoute) -> bool:
    """Whether real alternatives come back, the best of which is what the model then wrote."""
    question = _question("Two and two make", (" four", " nine"), several=False)
    (said,) = await route.sample(question, 1, logprobs=True)
    found = said.alternatives
    if route.thinks or len({logprob for _, logprob in found if logprob > _RULED_OUT}) < 2:
        return False
    return any(text.strip() == said.text.strip() for text, _ in found)


async def score(route: ChatRoute, request: Score, *, top_logprobs: bool) -> Reply:
    prompt, options = request.prompt, list(dict.fromkeys(request.continuations))
    if request.several and options:
        reply = await _votes(route, prompt, options, several=True)
    else:
        reply = await _among(route, prompt, options, top_logprobs)
    scores = dict(zip(options, reply.logprobs, strict=True))
    return replace(reply, logprobs=tuple(scores[one] for one in request.continuations))


async def _among(route: ChatRoute, prompt: Prompt, options: Sequence[str], top: bool) -> Reply:
    """Too many for one question meet in heats, and the winners in a final."""
    most = route.top if top else len(ascii_uppercase)
    if len(options) < 2:
        return Reply(logprobs=(0.0,) * len(options), scoring="top_logprobs" if top else "votes")
    if len(options) <= most:
        return await (_top_logprobs if top else _votes)(route, prompt, options)
    groups = [options[start : start + most] for start in range(0, len(options), most)]
    heats = await together(_among(route, prompt, group, top) for group in groups)
    winners = [
        group[heat.logprobs.index(max(heat.logprobs))]
        for group, heat in zip(groups, heats, strict=True)
    ]
    final = await _among(route, prompt, winners, top)
    odds = [
        math.exp(logprob - max(heat.logprobs) + won)
        for heat, won in zip(heats, final.logprobs, strict=True)
        for logprob in heat.logprobs
    ]
    rounds = [*heats, final]
    return Reply(
        logprobs=_log_shares(odds),
        prompt_tokens=sum(one.prompt_tokens for one in rounds),
        generated_tokens=sum(one.generated_tokens for one in rounds),
        scoring=max(one.scoring for one in rounds),
        spoilt_votes=sum(one.spoilt_votes for one in rounds),
    )


async def _top_logprobs(route: ChatRoute, prompt: Prompt, options: Sequence[str]) -> Reply:
    (said,) = await route.sample(_question(prompt, options, several=False), 1, logprobs=True)
    mass = dict.fromkeys(ascii_uppercase[: len(options)], 0.0)
    for text, logprob in said.alternatives:
        if (label := text.strip(" \n*(.)")) in mass:
            mass[label] += math.exp(logprob)
    if route.thinks or sum(mass.values()) < _LEAST_MASS:
        return await _votes(route, prompt, options, spent=[said])
    # A label that is not listed is no likelier than the last that is.
    bound = math.exp(said.alternatives[-1][1]) / 2
    return _reply([share or bound for share in mass.values()], [said], "top_logprobs")


async def _votes(
    route: ChatRoute,
    prompt: Prompt,
    options: Sequence[str],
    *,
    several: bool = False,
    spent: Sequence[Said] = (),
) -> Reply:
    question = _question(prompt, options, several=several)
    room = 16 + 3 * min(len(options), 32) * several
    samples = await route.sample(question, room, 1.0, VOTES, stable_seed(question.plain()))
    ballots = [_ballot(said, options, several) for said in samples]
    counts = [
        _UNSEEN + sum(index in ballot for ballot in ballots if ballot)
        for index in range(len(options))
    ]
    return replace(_reply(counts, [*spent, *samples], "votes"), spoilt_votes=ballots.count(None))


def _ballot(said: Said, options: Sequence[str], several: bool) -> set[int] | None:
    """The options that a sample names, by label or in their words. None if it is unreadable."""
    line = said.text.strip().partition("\n")[0]
    if several and re.fullmatch(r"(?:\D{0,24}:)?(?:[\W\d]|and)+", line):
        numbers = {int(number) for number in re.findall(r"\d{1,9}", line)}
        complete = not said.cut_off or "\n" in said.text.strip()
        if complete and numbers and max(numbers) <= len(options):
            return {number - 1 for number in numbers}
    elif not several and (letter := _LETTER.match(line)):
        index = ascii_uppercase.index(letter[1])
        return {index} if index < len(options) else None
    words = f" {line.strip(' .*').lower()}"
    named = [at for at, one in enumerate(options) if words.endswith(f" {one.strip(' .').lower()}")]
    return {named[0]} if len(named) == 1 and line and not said.cut_off else None


def _question(prompt: Prompt, options: Sequence[str], *, several: bool) -> Chat:
    """The examples go into the instruction: as turns they would teach it not to use labels."""
    chat = Chat(prompt) if isinstance(prompt, str) else prompt
    shown = [f"Example:\n{asked}\nReply: {said}" for asked, said in chat.examples]
    before, _, line = chat.reply.rpartition("\n")
    labels = map(str, range(1, len(options) + 1)) if several else ascii_uppercase
    listed = [
        f"{label}. {' '.join((line + option).split())}"
        for label, option in zip(labels, options, strict=False)
    ]
    kind = "continuation of the text above" if isinstance(prompt, str) else "reply"
    parts = [
        chat.question,
        before and f"The reply so far:\n{before}",
        "\n".join(["Options:", *listed]),
        (_SEVERAL if several else _ONE).format("next line of the reply" if before else kind),
    ]
    instruction = "\n\n".join(filter(None, [chat.instruction, *shown]))
    return Chat("\n\n".join(filter(None, parts)), instruction)


def _reply(odds: Sequence[float], samples: Sequence[Said], scoring: str) -> Reply:
    return Reply(
        logprobs=_log_shares(odds),
        prompt_tokens=sum(said.read for said in samples),
        generated_tokens=sum(said.written for said in samples),
        scoring=scoring,
    )


def _log_shares(odds: Sequence[float]) -> tuple[float, ...]:
    total = math.fsum(odds)
    return tuple(math.log(max(one / total, 1e-300)) for one in odds)
