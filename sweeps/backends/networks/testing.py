"""Scores the kept model on the test rows, and gathers the reasons to trust it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from regmodels.tasks import ranking
from sweeps.backends.networks.assembling import Assembled
from sweeps.backends.networks.outcomes import predict, truth_of
from sweeps.data.sources.files import Dataset
from sweeps.errors import SweepFailed
from sweeps.model.kept import KeptModel
from sweeps.records import BlendResult, Conclusion, Decision, Difference, Scores
from sweeps.verdict.effects import CONFIDENCE
from sweeps.verdict.peers import Peers, Sample
from sweeps.verdict.permutation import importances
from sweeps.verdict.resampling import Resampler
from sweeps.verdict.scores import Predictions, Truth, reference_scores

_CURVE_POINTS = 120
_MOST_PEER_VALUES = 10**7


@dataclass(frozen=True)
class Tester:
    dataset: Dataset
    test: Truth
    attack: float | None
    peers: Peers | None  # None if there are too many rows to fit other learners to.
    validation: Sample

    @classmethod
    def of(cls, dataset: Dataset, test: Truth, attack: float | None) -> "Tester":
        """Hold on to the inputs that it will need, before the dataset lets go of them."""
        main = dataset.main
        train, validation = (
            Sample(p.x, truth_of(main.task, p)) for p in (main.train, main.validation)
        )
        is_small = train.x.ndim == 2 and train.x.size <= _MOST_PEER_VALUES
        peers = Peers(train, validation, Sample(main.test.x, test)) if is_small else None
        return cls(dataset, test, attack, peers, validation)

    def predictions(self, model: KeptModel) -> Predictions:
        x, y = torch.from_numpy(self.dataset.main.test.x), torch.from_numpy(self.test.y)
        with model.restored() as networks:
            return replace(predict(networks, x, y, self.attack), thresholds=model.card.thresholds)

    def conclusion(self, kept: Assembled, predictions: Predictions) -> Conclusion:
        main, scores = self.dataset.main, self._scores(predictions)
        constant = reference_scores(truth_of(main.task, main.train), self.test)
        return Conclusion(
            best=kept.scored.card.trial,
            test=scores,
            reference={name: constant[name] for name in scores},
            diagnostics=self.dataset.target.diagnose(
                predictions.plain, self.test.y, predictions.thresholds
            ),
            decisions=[*self._decisions(predictions)],
            peers=self.peers.scores(refit=bool(kept.members)) if self.peers else {},
            importances=self._importances(kept.scored),
            has_rows=True,
        )

    def blend_result(
        self, blend: Assembled, predictions: Predictions, best: KeptModel, metric: str
    ) -> BlendResult:
        alone, task = self.predictions(best), self.test.task
        # The two models are fixed, so each stands for two equal seeds, and only the rows vary.
        both = {
            name: dict.fromkeys((0, 1), seen)
            for name, own in (("blend", predictions), ("best", alone))
            if (seen := own.seen_by(metric, task)) is not None
        }
        (gain,) = Resampler([self.test], 0).differences(both, [("blend", "best")], metric)
        assert gain
        return BlendResult(
            members=blend.members,
            candidates=blend.candidates,
            folds=int(self.dataset.main.blend_folds[0].max()) + 1,
            retrained=blend.shipped is not blend.scored,
            single=self._scores(alone),
            gain=Difference(gain=gain.gain, interval=gain.interval((1 - CONFIDENCE) / 2)),
            multiplications=_multiplications(blend.shipped),
            single_multiplications=_multiplications(best),
        )

    def rows(self, held_out: NDArray[np.floating], predictions: Predictions) -> pd.DataFrame:
        """List each row of the table with its part, and a prediction if it was held out."""
        places, parts = self.dataset.places, np.full(self.dataset.table_rows, "unused", object)
        for name, own in places.items():
            parts[own] = name
        predicted = np.concatenate([held_out, predictions.plain])
        columns = self.dataset.target.decode(predicted, predictions.thresholds)
        # These types keep whole numbers and truth values what they are, beside a gap.
        nullable = {name: pd.array(x) if x.dtype.kind in "ib" else x for name, x in columns.items()}
        known = pd.DataFrame(nullable, np.concatenate([*places.values()])[-len(predicted) :])
        table = pd.DataFrame({"row": np.arange(len(parts)) + 1, "part": parts})
        return table.join(known)

    def _scores(self, predictions: Predictions) -> Scores:
        if (scores := predictions.scores(self.test)) is None:
            raise SweepFailed(
                "the best model's outputs on the test rows are not finite. "
                "Check those rows for huge values."
            )
        return scores

    def _decisions(self, predictions: Predictions) -> Iterator[Decision]:
        target, shares = self.dataset.target, self.test.shares
        positives = target.positives(predictions.plain, self.test.y)
        each = zip(predictions.thresholds, target.positive_names, positives, strict=False)
        for threshold, label, (p, truth) in each:
            _, precision, recall = ranking.precision_and_recall(p.astype(np.float64), truth, shares)
            some = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
            found = shares @ (truth & (taken := p >= threshold))
            yield Decision(
                label=label,
                threshold=threshold,
                precision=float(found / (shares @ taken or 1)),
                recall=float(found / (shares @ truth or 1)),
                curve=[*zip(recall[some], precision[some], strict=True)],
            )

    def _importances(self, model: KeptModel) -> dict[str, float]:
        with model.restored() as networks:
            return importances(
                lambda x: networks.predict(torch.from_numpy(x)).numpy(),
                networks.multiplications,
                self.dataset.main.test.x,
                self.test,
                self.dataset.summary.inputs,
            )


def _multiplications(model: KeptModel) -> int:
    with model.restored() as networks:
        return networks.multiplications
