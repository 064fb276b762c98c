"""`tell_apart`: how well a classifier tells a candidate's replies from the real lines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...characters.cues import Cue
from .features import ngram_vectorizer, plain_text

MIN_PAIRS = 10
"""With fewer, the classifier learns too little to find anything."""

_FOLDS = 10
# A pair is cut to its shorter side, so that wording counts and not length. It is never cut below
# this, or a one-word reply would leave the classifier nothing to go on.
_MIN_CUT_CHARS = 40
_MIN_CUT_CHARS_ZH = 12
_LENGTH_WEIGHT = 0.5
_RIDGE_PENALTY = 1.0


def tell_apart(replies: Sequence[str], cues: Sequence[Cue], chinese: bool) -> NDArray[np.float64]:
    """Return, for each reply, the share of the real lines that look more real than it does.

    The mean is the classifier's cross-validated AUC. Each reply is paired with its cue's real line.
    """
    from scipy.sparse import csr_array, hstack

    count = len(replies)
    min_cut = _MIN_CUT_CHARS_ZH if chinese else _MIN_CUT_CHARS
    texts = [plain_text(text) for text in [*replies, *(cue.real_line for cue in cues)]]
    lengths = np.array([len(text) for text in texts])
    cuts = np.minimum(lengths[:count], lengths[count:]).clip(min=min_cut)
    cut_texts = [f" {text[: cuts[index % count]]}" for index, text in enumerate(texts)]
    shortfall = 1 - lengths.clip(max=min_cut) / min_cut
    ngrams = ngram_vectorizer(chinese).fit_transform(cut_texts)
    features = hstack([ngrams, csr_array(_LENGTH_WEIGHT * shortfall[:, None])], format="csr")
    # The lines of one stretch share their topic, which would pass for a sign of being real.
    _, stretch_numbers = np.unique([str(cue.lines[0].stretch) for cue in cues], return_inverse=True)
    has_one_stretch = not stretch_numbers.any()
    folds = (np.arange(count) if has_one_stretch else stretch_numbers) % _FOLDS
    scores = _cross_validated_scores((features @ features.T).toarray(), np.tile(folds, 2))
    return share_below(scores[:count], scores[count:])


def compared_part(reply: str, real_line: str, chinese: bool) -> str:
    """Return about as much of a reply as the classifier sees."""
    return reply[: max(len(real_line), _MIN_CUT_CHARS_ZH if chinese else _MIN_CUT_CHARS)]


def share_below(values: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return for each value the share of `others` that are below it. A tie counts half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, values, side="left")
    not_above = np.searchsorted(ordered, values, side="right")
    return (below + not_above) / (2 * len(others))


def _cross_validated_scores(
    similarities: NDArray[np.float64], folds: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Score each text by a ridge classifier that is fitted on the other folds.

    The texts are the replies and then the real lines. Replies score high.
    """
    from sklearn.kernel_ridge import KernelRidge

    count = len(similarities) // 2
    labels = np.repeat([1.0, -1.0], count)
    scores = np.zeros(2 * count)
    for fold in np.unique(folds):
        train = folds != fold
        classifier = KernelRidge(alpha=_RIDGE_PENALTY, kernel="precomputed")  # pyright: ignore[reportArgumentType]
        classifier.fit(similarities[np.ix_(train, train)], labels[train])
        scores[~train] = classifier.predict(similarities[np.ix_(~train, train)])
    # Rounding errors would break the ties of replies that are the real lines.
    return scores.round(9)
