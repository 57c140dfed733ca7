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
    limit = run.options.get("turn_tokens", dialect.turn_tokens)
    episode, history = Episode(run.subject, dialect), list[tuple[str, str]]()
    while not episode.solved and len(episode.turns) < turns:
        chat = Chat(episode.observation, dialect.instruction(run.subject), tuple(history))
        # A greedy model would repeat a turn that failed.
        temperature = run.options.get("temperature", 1.0 if episode.turns else 0.0)
        request = Generate(chat, dialect.stop, limit, temperature)
        try:
            (reply,) = model.answer([request])
        except PromptTooLong:
            if not history:
                raise
            history = []
            continue
        turn = episode.take(reply.texts[0], cut_off=any(reply.cut_off))
        if dialect.history:
            # A reply comes without the text that stopped it.
            ending = "".join(dialect.stop) if turn.names else ""
            history.append((turn.observation, turn.reply + ending))
        if turn.names is None:
            model.unusable(reply, 0)
    played = counted(len(episode.turns), "turn")
    result = Result("not_found", f"the model did not reach the goal in {played}")
    if episode.solved:
        result = run.subject.replay(episode.effective, f"played in {played}")
    details = {"turns": len(episode.turns), "actions_tried": episode.actions}
    return replace(result, details=result.details | details)
