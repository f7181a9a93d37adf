"""Label-free losses. All work from log-probabilities, so a probability of exactly 0 is harmless."""

import math

from torch import Tensor

# exp() of this is 0 in float32, and unlike -inf it can be multiplied by 0.
_LOWEST_LOGIT = -1e30


def mean_entropy(logits: Tensor) -> Tensor:
    """Mean entropy of ``[N, C]`` logits, in nats."""
    return _entropy(_log_softmax(logits)).mean()


def information_loss(logits: Tensor, diversity: float = 1.0, mix: Tensor | None = None) -> Tensor:
    """GCAL's adaptation loss: mean entropy less ``diversity`` times the mean prediction's entropy.

    It is lowest when nodes are confident and the classes are used evenly. Given class shares
    ``mix``, the second term is the mean prediction's divergence from those.
    """
    log_p = _log_softmax(logits)
    log_mean = log_p.logsumexp(dim=0) - math.log(len(logits))
    variety = _entropy(log_mean)
    if mix is not None:
        variety = variety + log_mean.exp() @ mix.clamp_min(1e-6).log()
    return _entropy(log_p).mean() - diversity * variety


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.clamp_min(_LOWEST_LOGIT).log_softmax(dim=1)


def _entropy(log_p: Tensor) -> Tensor:
    return -(log_p.exp() * log_p).sum(dim=-1)
