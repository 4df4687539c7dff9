"""Cuts a wave into packs, as a pure function of its recipes and the recorded pack size."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from regmodels.recipe import Recipe, costly_methods, members_of, shape_of

# Members pay for every method that is on in their stack, so those with the same methods are packed
# apart. Below this many, a step's fixed cost is the larger waste, and they are mixed.
_FEWEST_APART = 4

Cut = Callable[[Sequence[Recipe]], list[list[int]]]


def one_each(recipes: Sequence[Recipe]) -> list[list[int]]:
    return cut(recipes, lambda _: 1)


def all_apart(recipes: Sequence[Recipe]) -> list[list[int]]:
    """Give each recipe a pack in its turn, even if it equals another, as those of learners do."""
    return [[index] for index in range(len(recipes))]


def cut(
    recipes: Sequence[Recipe], capacity: Callable[[Recipe], int], by_seed: bool = False
) -> list[list[int]]:
    """Return the indices into `recipes` for each pack, which has at most `capacity` members.

    Recipes that share a member stay together, so an ensemble larger than that is a pack alone.
    With `by_seed`, the recipes of a pack have one seed.
    """
    groups: dict[tuple[Hashable, frozenset[str]], dict[Hashable, list[int]]] = defaultdict(dict)
    for index, host in enumerate(_hosts(recipes)):
        trainings = groups[(shape_of(host), by_seed and host.seed), costly_methods(host)]
        trainings.setdefault(members_of(host)[0], []).append(index)

    stacks: dict[Hashable, list[tuple[int, list[int]]]] = defaultdict(list)
    for (shape, costly), trainings in groups.items():
        sized = []
        for indices in trainings.values():
            sized.append((max(len(members_of(recipes[index])) for index in indices), indices))
        worth_a_pack = sum(members for members, _ in sized) >= _FEWEST_APART
        stacks[shape, costly if worth_a_pack else None] += sized
    packs = []
    for sized in stacks.values():
        _, first_indices = sized[0]
        packs += _deal(sized, capacity(recipes[first_indices[0]]))
    return packs


def _hosts(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Find for each recipe the largest one that trains its first member. That may be itself."""
    members = [members_of(recipe) for recipe in recipes]
    largest: dict[Hashable, Recipe] = {}
    for index in sorted(range(len(recipes)), key=lambda index: len(members[index])):
        largest |= dict.fromkeys(members[index], recipes[index])
    return [largest[own[0]] for own in members]


def _deal(trainings: list[tuple[int, list[int]]], capacity: int) -> list[list[int]]:
    """Give each training, largest first, to the emptiest pack. That evens out their times."""
    count = min(math.ceil(sum(members for members, _ in trainings) / capacity), len(trainings))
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
