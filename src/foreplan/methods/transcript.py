"""Model calls as a recording keeps them. What prompts begin with in common is stored once."""

from collections.abc import Collection

from foreplan.core.model import Chat, Generate, Prompt, Reply, Request, Score
from foreplan.core.recording import Line, ModelCall, Purpose

NO_LINE = -1


class Transcript:
    """The prompts, as a tree of their lines."""

    def __init__(self) -> None:
        self.lines: dict[Line, int] = {}
        self._heads: dict[tuple[str, tuple[tuple[str, str], ...]], int] = {}

    def call(
        self, purpose: Purpose, request: Request, reply: Reply, unusable: Collection[int]
    ) -> ModelCall:
        call: ModelCall = {
            "purpose": purpose,
            "prompt": self.add(request.prompt),
            "kind": "generate" if isinstance(request, Generate) else "next_token",
            "texts": list(reply.texts),
            "logprobs": list(map(float, reply.logprobs)),
            "unusable": sorted(unusable),
            "cut_off": [sample for sample, cut in enumerate(reply.cut_off) if cut],
            "prompt_tokens": reply.prompt_tokens,
            "generated_tokens": reply.generated_tokens,
        }
        if isinstance(request, Score):
            call["kind"], call["texts"] = "score", list(request.continuations)
        return call

    def add(self, prompt: Prompt) -> int:
        """Returns its last line."""
        if not isinstance(prompt, Chat):
            return self._turn(NO_LINE, "text", prompt)
        key = prompt.instruction, prompt.examples
        if (last := self._heads.get(key)) is None:
            last = self._turn(NO_LINE, "system", prompt.instruction) if key[0] else NO_LINE
            for asked, said in prompt.examples:
                last = self._turn(self._turn(last, "user", asked), "assistant", said)
            self._heads[key] = last
        return self._turn(self._turn(last, "user", prompt.question), "assistant", prompt.reply)

    def _turn(self, last: int, role: str, text: str) -> int:
        for line in text.split("\n"):
            last, role = self.lines.setdefault((last, role, line), len(self.lines)), ""
        return last
