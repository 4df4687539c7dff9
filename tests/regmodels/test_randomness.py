import torch

from regmodels.randomness import Rng
from tests.regmodels.problems import CPU


def draws(seeds, purpose="mask", steps=600, shape=(6, 7), normal=False):
    """[steps, members, *shape]."""
    rng, like = Rng(seeds, purpose, CPU), torch.zeros(len(seeds), *shape, dtype=torch.float64)
    draw = Rng.normal if normal else Rng.uniform
    return torch.stack([draw(rng.at(step), like) for step in range(steps)])


def correlation(a, b):
    return torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs()


def test_draws_follow_the_seed_and_not_the_place():
    many, one = draws([4, 9, 4]), draws([9])
    assert torch.equal(many[:, 1], one[:, 0]) and torch.equal(many[:, 0], many[:, 2])


def test_seeds_purposes_steps_rows_and_units_are_uncorrelated():
    u = draws([0, 1])
    pairs = [
        (u[:, 0], u[:, 1]),
        (u, draws([0, 1], "other")),
        (u[1:], u[:-1]),
        (u[256:], u[:-256]),
        (u[:, :, 1:], u[:, :, :-1]),
        (u[..., 1:], u[..., :-1]),
    ]
    assert max(correlation(a, b) for a, b in pairs) < 0.025


def test_two_draws_in_one_step_differ_and_can_be_replayed():
    rng, like = Rng([0], "mask", CPU), torch.zeros(1, 5000)
    first, second = rng.at(7).uniform(like), rng.uniform(like)
    assert correlation(first, second) < 0.05
    assert torch.equal(rng.at(7).uniform(like), first)


def test_each_entry_has_the_right_distribution():
    u, z = draws([0], steps=4000), draws([0], steps=4000, normal=True)
    assert u.min() > 0 and u.max() < 1
    assert ((u < 0.3).double().mean(0) - 0.3).abs().max() < 0.03
    assert abs(z.mean()) < 0.01 and abs(z.std() - 1) < 0.01
