"""WMAct's two tests: the whole plan in one turn, and several turns with feedback."""

from dataclasses import replace

from foreplan.core.errors import InputError, PromptTooLong
from foreplan.core.model import Chat, Generate
from foreplan.core.result import Result
from foreplan.core.words import counted
from foreplan.methods.run import Run
from foreplan.tasks.play.dialects import dialect_of
from foreplan.tasks.play.episode import Episode


def single_turn(run: Run) -> Result:
    return _play(run, 1)


def multi_turn(run: Run) -> Result:
    return _play(run, run.options.get("turns", dialect_of(run.model.traits).turns))


def _play(run: Run, turns: int) -> Result:
    dialect, model = dialect_of(run.model.traits), run.model
    if model.is_control:
        raise InputError(f'"{model.name}" cannot play: name a language model.')
    episode, forgotten = Episode(run.subject, dialect), 0
    while not episode.solved and len(episode.turns) < turns:
        forgotten = forgotten if dialect.history else len(episode.turns)
        history = tuple(
            (turn.observation, _whole(turn.reply, dialect.stop))
            for turn in episode.turns[forgotten:]
        )
        chat = Chat(episode.observation, dialect.instruction(run.subject), history)
        # A greedy model would repeat a turn that failed.
        temperature = run.options.get("temperature", 1.0 if episode.turns else 0.0)
        try:
            (reply,) = model.answer(
                [Generate(chat, dialect.stop, dialect.turn_tokens, temperature)]
            )
        except PromptTooLong:
            if not history:
                raise
            forgotten = len(episode.turns)
            continue
        turn = episode.take(reply.texts[0], cut_off=any(reply.cut_off))
        if turn.names is None:
            model.unusable(reply, 0)
    played = counted(len(episode.turns), "turn")
    result = Result("not_found", f"the model did not reach the goal in {played}")
    if episode.solved:
        result = run.subject.replay(episode.effective, f"played in {played}")
    details = {"turns": len(episode.turns), "actions_tried": episode.actions}
    return replace(result, details=result.details | details)


def _whole(reply: str, stop: tuple[str, ...]) -> str:
    """A reply comes without the text that ended it."""
    return reply + "".join(stop[:1])
