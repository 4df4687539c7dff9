"""Orthogonal matching pursuit (Pati et al., 1993), and a dictionary to use it with."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_LEARNING_ROWS = 4000
_LEARNING_ROUNDS = 10
_LEARNING_ATOMS = 8


def pursue(x: Tensor, atoms: Tensor, counts: Tensor | int, most: int) -> Tensor:
    """Encode `x` [..., inputs] as codes [..., atoms] with up to `counts` [...] nonzero entries.

    `atoms` [atoms, inputs] have length 1, and `most` is the largest count. Given its support, a
    code is linear in `x`, and gradients pass through it.
    """
    tiny = torch.finfo(x.dtype).eps ** 0.5
    residual, floor = x.detach(), tiny * x.detach().norm(dim=-1)
    support, used, basis = [], [], x.new_zeros(*x.shape[:-1], 0, x.shape[-1])
    for count in range(most):
        fit, best = (residual @ atoms.T).abs_().max(-1)
        new = atoms[best]
        new = new - ((basis * new.unsqueeze(-2)).sum(-1, keepdim=True) * basis).sum(-2)
        use = (fit > floor) & (new.norm(dim=-1) > tiny) & (count < counts)
        new = F.normalize(new, dim=-1) * use.unsqueeze(-1)
        residual = residual - (residual * new).sum(-1, keepdim=True) * new
        basis = torch.cat([basis, new.unsqueeze(-2)], dim=-2)
        support.append(best)
        used.append(use)

    picked, in_use = torch.stack(support, -1), torch.stack(used, -1)
    # The atoms are a triangular mix of the basis. Unused steps get a 1 on its diagonal.
    mix = basis @ (atoms[picked] * in_use.unsqueeze(-1)).mT + (~in_use).to(x).diag_embed()
    values = torch.linalg.solve_triangular(mix, basis @ x.unsqueeze(-1), upper=True).squeeze(-1)
    return x.new_zeros(*x.shape[:-1], len(atoms)).scatter_add(-1, picked, values)


def learn_dictionary(x: Tensor) -> Tensor:
    """Learn atoms [inputs, inputs] by the method of optimal directions (Engan et al., 1999)."""
    source, size = np.random.default_rng(0), x.shape[1]
    x = x[source.permutation(len(x))[:_LEARNING_ROWS]]
    noise = torch.from_numpy(source.normal(0, 0.01, (size, size))).to(x)
    atoms = F.normalize(x[np.arange(size) % len(x)] + noise, dim=1)
    count = min(_LEARNING_ATOMS, max(size // 2, 1))
    # A pull towards the present atoms keeps those that no row uses.
    pull = 1e-2 * torch.eye(size).to(x)
    for _ in range(_LEARNING_ROUNDS):
        codes = pursue(x, atoms, count, count)
        atoms = F.normalize(
            torch.linalg.solve(codes.T @ codes + pull, codes.T @ x + pull @ atoms), dim=1
        )
    return atoms
