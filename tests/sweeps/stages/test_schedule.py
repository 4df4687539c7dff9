from regmodels import Recipe
from sweeps.backends.packs import Pack
from sweeps.report.progress import Progress
from sweeps.stages.schedule import Schedule


class OnePack:
    finished = False

    def __init__(self, size):
        self.packs, self.failed = [Pack(list(range(size)), [Recipe({})] * size)], {}

    def next_pack(self):
        return self.packs.pop() if self.packs else None

    def record(self, pack, result):
        self.failed[pack.numbers[0]] = result.outcomes[0].error


def test_a_lost_pack_runs_again_whole_and_is_halved_only_if_it_keeps_killing_workers():
    stages, ran, survived = Schedule([search := OnePack(8)], Progress(quiet=True)), [], []
    while pack := stages.next_pack():
        ran.append(pack.numbers)
        if 5 in pack.numbers:
            stages.lost(pack, "it crashed")
        else:
            survived += pack.numbers
    assert ran[:3] == [list(range(8))] * 3 and ran.count([5]) == 2
    assert sorted(survived) == [0, 1, 2, 3, 4, 6, 7]
    assert search.failed == {5: "its worker died each time: it crashed"}
