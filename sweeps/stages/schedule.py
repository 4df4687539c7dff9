"""The search and then the confirmation as one stream of packs, so that both share the workers."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from sweeps.backends.packs import Pack, PackResult
from sweeps.stages.confirm import Confirm
from sweeps.stages.search import Search

# A machine that is lost says nothing about its pack, and only a whole pack repeats its rounding.
_TRIES_WHOLE = 3
_TRIES_ALONE = 2


class Stages:
    def __init__(self, search: Search, confirm: Callable[[], Confirm]) -> None:
        self._stage: Search | Confirm = search
        self._confirm = confirm
        self._again: deque[Pack] = deque()

    @property
    def finished(self) -> bool:
        return isinstance(self._stage, Confirm) and self._stage.finished

    def next_pack(self) -> Pack | None:
        if self._again:
            return self._again.pop()
        pack = self._stage.next_pack()
        if isinstance(self._stage, Search) and self._stage.finished:
            self._stage = self._confirm()
            return self._stage.next_pack()
        return pack

    def record(self, pack: Pack, result: PackResult) -> None:
        self._stage.record(pack, result)

    def lost(self, pack: Pack, cause: str) -> None:
        """Run it again. If it keeps killing workers, halve it until the guilty trial is alone."""
        if (deaths := pack.deaths + 1) < _TRIES_WHOLE:
            self._again.append(replace(pack, deaths=deaths))
        elif len(pack.numbers) > 1:
            for half in reversed(pack.halves()):
                tries = _TRIES_ALONE if len(half.numbers) == 1 else 1
                self._again.append(replace(half, deaths=_TRIES_WHOLE - tries))
        else:
            self.record(pack, PackResult.failure(f"its worker died each time: {cause}"))
