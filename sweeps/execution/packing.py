"""Cutting a wave into packs: a pure function of its recipes and the recorded size."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from regmodels import Recipe


def cut(recipes: Sequence[Recipe], capacity: Callable[[Recipe], int]) -> list[list[int]]:
    """Indices into `recipes` for each pack, of at most `capacity` members.

    Recipes that share a member stay together, so an ensemble larger than that is a pack alone.
    """
    shapes: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, recipe in enumerate(recipes):
        shapes[recipe.shape][recipe.members[0]].append(index)

    packs = []
    for by_first_member in shapes.values():
        trainings = [
            (max(len(recipes[index].members) for index in indices), indices)
            for indices in by_first_member.values()
        ]
        packs += _deal(trainings, capacity(recipes[trainings[0][1][0]]))
    return packs


def _deal(trainings: list[tuple[int, list[int]]], capacity: int) -> list[list[int]]:
    """Largest first, each to the emptiest pack, which evens out both size and slow settings."""
    count = min(-(-sum(members for members, _ in trainings) // capacity), len(trainings))
    sizes, packs = [0] * count, [list[int]() for _ in range(count)]
    for members, indices in sorted(trainings, key=lambda training: -training[0]):
        emptiest = sizes.index(min(sizes))
        if sizes[emptiest] and sizes[emptiest] + members > capacity:
            emptiest = len(packs)
            sizes.append(0)
            packs.append([])
        sizes[emptiest] += members
        packs[emptiest] += indices
    return [sorted(pack) for pack in packs if pack]
