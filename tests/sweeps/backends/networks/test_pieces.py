import functools

import torch

from regmodels.training.saving import from_bytes, save
from sweeps.backends.networks import pieces
from sweeps.system.files import write_piece


def test_a_checkpoint_arrives_in_small_pieces_and_one_cut_short_leaves_the_one_before(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(pieces, "_PIECE_BYTES", 1000)
    file = tmp_path / "checkpoint"

    def arrives(value, lost=0):
        sent, state = [], torch.full((2000,), value)
        sent.append(pieces.in_pieces(functools.partial(save, state), sent.append))
        assert max(len(piece.content) for piece in sent) == 1000
        for piece in sent[: len(sent) - lost]:
            write_piece(file, piece.start, piece.content, piece.is_last)
        return set(from_bytes(file.read_bytes(), torch.device("cpu")).tolist())

    assert [arrives(1), arrives(2, lost=1), arrives(3)] == [{1}, {1}, {3}]
