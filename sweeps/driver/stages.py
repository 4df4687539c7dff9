"""The search and then the confirmation as one stream of packs, so that both share the workers."""

from collections.abc import Callable

from sweeps.driver.confirm import Confirm
from sweeps.driver.search import Search
from sweeps.execution.worker import Pack, PackResult


class Stages:
    def __init__(self, search: Search, confirm: Callable[[], Confirm]) -> None:
        self._stage: Search | Confirm = search
        self._confirm = confirm

    @property
    def finished(self) -> bool:
        return isinstance(self._stage, Confirm) and self._stage.finished

    def next_pack(self) -> Pack | None:
        pack = self._stage.next_pack()
        if isinstance(self._stage, Search) and self._stage.finished:
            self._stage = self._confirm()
            return self._stage.next_pack()
        return pack

    def record(self, pack: Pack, result: PackResult) -> None:
        self._stage.record(pack, result)
