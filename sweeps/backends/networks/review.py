"""Gathers the reasons to trust the kept model that only a file's rows can give."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from sweeps.backends.networks.assembling import Blended, blended
from sweeps.backends.networks.outcomes import predict_test_rows
from sweeps.data.sources.base import truth_of
from sweeps.data.sources.files import FileSource
from sweeps.model.files import ROWS_FILE
from sweeps.model.kept import KeptModel
from sweeps.records import BlendResult, Decision, Scores
from sweeps.system.files import write_whole
from sweeps.verdict.advice import Findings
from sweeps.verdict.kept import Tested, decision_at, finite_scores, gain_over
from sweeps.verdict.peers import Peers
from sweeps.verdict.permutation import importances
from sweeps.verdict.scorer import Payloads
from sweeps.verdict.scores import Predictions
from sweeps.verdict.tuning import Sample

_MOST_PEER_VALUES = 10**7


class FileReview:
    def __init__(self, source: FileSource) -> None:
        """Hold on to the inputs that other learners need, before the source lets go of them."""
        self._source = source
        self._test = source.truths()[0][0]
        self.peers = None
        main = source.main
        if main.train.x.ndim == 2 and main.train.x.size <= _MOST_PEER_VALUES:
            parts = main.train, main.validation, main.test
            self.peers = Peers(*(Sample(part.x, truth_of(main.task, part)) for part in parts))

    def blend(self, best: KeptModel, found: Findings, payloads: Payloads) -> Blended | None:
        if not found.header.design.blend:
            return None
        return blended(best, found, self._source.main, payloads)

    def evidence(self, model: KeptModel, tested: Tested, folder: Path) -> dict[str, object]:
        """Write each row's prediction beside the model's `folder`, and return further findings.

        Those are fields of the conclusion.
        """
        write_whole(folder.parent / ROWS_FILE, self._rows(tested).to_parquet())
        return {
            "decisions": self._decisions(tested.test),
            "peers": self.peers.scores(refit=bool(model.card.blend)) if self.peers else {},
            "importances": self._importances(model),
            "has_rows": True,
        }

    def blend_result(
        self, blend: Blended, tested: Tested, best: KeptModel, alone: Tested, metric: str
    ) -> BlendResult:
        return BlendResult(
            members=blend.members,
            candidates=blend.candidates,
            folds=int(self._source.main.blend_folds[0].max()) + 1,
            retrained=blend.shipped is not blend.scored,
            single=finite_scores(alone.test, self._test),
            gain=gain_over(tested.test, alone.test, self._test, metric),
            multiplications=_multiplications(blend.shipped),
            single_multiplications=_multiplications(best),
            networks=self._test_scores(blend.networks) if blend.networks else None,
        )

    def _test_scores(self, model: KeptModel) -> Scores | None:
        with model.restored() as networks:
            predictions = predict_test_rows(networks, self._source.main, "cpu", attack=None)
        return replace(predictions, thresholds=model.card.thresholds).scores(self._test)

    def _rows(self, tested: Tested) -> pd.DataFrame:
        """List each row of the table with its part, and a prediction if it was held out."""
        source = self._source
        parts = np.full(source.table_rows, "unused", object)
        for name, places in source.places.items():
            parts[places] = name
        predicted = np.concatenate([tested.held_out, tested.test.plain])
        predicted_places = np.concatenate(list(source.places.values()))[-len(predicted) :]
        columns = source.target.decode(predicted, tested.test.thresholds)
        # These types keep whole numbers and truth values what they are, beside a gap.
        nullable = {name: pd.array(x) if x.dtype.kind in "ib" else x for name, x in columns.items()}
        table = pd.DataFrame({"row": np.arange(len(parts)) + 1, "part": parts})
        return table.join(pd.DataFrame(nullable, predicted_places))

    def _decisions(self, predictions: Predictions) -> list[Decision]:
        target = self._source.target
        positives = target.positives(predictions.plain, self._test.y)
        labels = zip(predictions.thresholds, target.positive_names, positives, strict=False)
        return [
            decision_at(threshold, label, chances, is_positive, self._test)
            for threshold, label, (chances, is_positive) in labels
        ]

    def _importances(self, model: KeptModel) -> dict[str, float]:
        with model.restored() as networks:
            return importances(
                lambda x: networks.predict(torch.from_numpy(x)).numpy(),
                networks.multiplications,
                self._source.main.test.x,
                self._test,
                self._source.summary.inputs,
            )


def _multiplications(model: KeptModel) -> int:
    with model.restored() as networks:
        return networks.multiplications
