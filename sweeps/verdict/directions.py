"""Tells from a metric's name whether it is better high or low, where the name settles that."""

import functools
import re
from collections.abc import Iterator

from sweeps.records import Direction
from sweeps.records.remedies import with_remedy

_BETTER_LOW = """
    bpb bpc bpd brier cer ece eer err error errors fid hausdorff lpips mae mape mase
    mse msle nll perplexity ppl rmse rmsle rmspe smape wer xent crossentropy
"""
_BETTER_HIGH = """
    acc accuracy ap auc aucpr auprc auroc bleu chrf correlation corr dice dsc em f1 fscore hits iou
    jaccard kappa likelihood loglik map mcc meteor miou mrr ndcg pearson pearsonr precision psnr r2
    recall reward rouge rougel rougelsum sacrebleu sensitivity spearman spearmanr specificity ssim
    top
"""
# These turn a score into another quantity, which may well be better the other way.
_TURNING = """
    change decrease delta diff difference drop gain gap improvement increase inv inverse minus neg
    negative ratio reduction regret saved
"""
# Any other word after a name that is better high, as in reward_std, leaves the direction open.
_NEUTRAL = """
    all at average avg balanced best coef coefficient dataloader dev ema epoch eval final idx index
    k l last macro mean median micro overall rate score step test top total train val valid
    validation weighted
"""


@functools.lru_cache(4096)
def usual_direction(metric: str) -> Direction | None:
    name = re.sub(r"cross.?entropy", "crossentropy", metric.lower())
    name = re.sub(r"neg(ative)?.?log.?lik(elihood)?", "nll", name).replace("exact_match", "em")
    words = re.findall(r"(?<![a-z])[fr][12](?!\d)|[a-z]+", _split_capitals(metric, name))
    if re.match(r"-|1 ?-", name) or not set(words).isdisjoint(_TURNING.split()):
        return None
    if any(word in _BETTER_LOW.split() or word.endswith("loss") for word in words):
        return "min"
    high = [place for place, word in enumerate(words) if word in _BETTER_HIGH.split()]
    if high and set(words[high[-1] + 1 :]) <= set(_NEUTRAL.split()):
        return "max"
    return None


def _split_capitals(metric: str, lowered: str) -> str:
    """Part valLoss into two words, but leave names such as mIoU and mAP whole."""
    is_camel_case = re.search(r"[a-z]{2}[A-Z]", metric) and lowered == metric.lower()
    if not is_camel_case:
        return lowered
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", metric).lower()


def wrong_direction(metric: str, direction: Direction) -> Iterator[str]:
    usual = usual_direction(metric)
    if usual and usual != direction:
        sought = "lowest" if direction == "min" else "highest"
        text = f"This sweep sought the {sought} {metric}, so its best trial may be the worst."
        yield with_remedy(text, [f"search.direction={usual}"])
