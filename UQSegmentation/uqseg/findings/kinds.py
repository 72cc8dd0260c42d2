"""The fixed sets of values in a result. Each is also the text that the files hold."""

import enum


class Level(enum.StrEnum):
    """How far a lesion can be trusted. An `ADDED` one has no score, nor has an `UNSCORED` one, from a bare mask.

    Example:
        >>> uqseg.Level.DOUBTFUL == "doubtful"
        True
    """

    CONFIDENT = "confident"
    CHECK = "check"
    DOUBTFUL = "doubtful"
    ADDED = "added"
    UNSCORED = "unscored"


class Concern(enum.StrEnum):
    """Which question a lesion leaves open: whether it is one, so reject or accept it; or its outline, so correct it.

    Example:
        >>> uqseg.Concern.OUTLINE == "outline"
        True
    """

    LESION = "lesion"
    OUTLINE = "outline"


class IntervalBasis(enum.StrEnum):
    """What the ranges of a result rest on. Only `CALIBRATED` ones were measured to hold the truth at a stated level.

    `MEMBERS` run from the least to the most that any fold or mirror image gave. A single pass has its outlines at
    `THRESHOLDS` of the probability from 0.9 to 0.1, and an SUV threshold has those at a tenth more and less. A bare
    mask has `NONE`. Earlier releases' were `ASSUMED`.

    Example:
        >>> result.totals.interval_basis is uqseg.IntervalBasis.MEMBERS
        True
    """

    CALIBRATED = "calibrated"
    MEMBERS = "members"
    THRESHOLDS = "thresholds"
    ASSUMED = "assumed"
    NONE = "none"


class Origin(enum.StrEnum):
    """Where a result's outlines came from. Several masks count as a `PROBABILITY`.

    Example:
        >>> result.provenance.model.origin is uqseg.Origin.NETWORK
        True
    """

    NETWORK = "network"
    ENSEMBLE = "ensemble"
    MASK = "mask"
    PROBABILITY = "probability"
    THRESHOLD = "threshold"


class Decision(enum.StrEnum):
    """What a reader made of a lesion. `ADDED` is for a possibly missed region that became one.

    Example:
        >>> uqseg.Decision("rejected") is uqseg.Decision.REJECTED
        True
    """

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    ADDED = "added"


class CheckStatus(enum.StrEnum):
    """The outcome of the scan check. It is `NOT_CHECKED` if nothing failed, but there was no reference to compare with.

    Example:
        >>> result.check.status is uqseg.CheckStatus.FLAGGED
        False
    """

    IN_DISTRIBUTION = "in-distribution"
    FLAGGED = "flagged"
    NOT_CHECKED = "not-checked"


class Outcome(enum.StrEnum):
    """Of one of the scan's checks.

    Example:
        >>> uqseg.Outcome.NOT_RUN == "not-run"
        True
    """

    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not-run"


class MapName(enum.StrEnum):
    """The voxel maps that a result may have. Each is saved as the NIfTI file of that name.

    Example:
        >>> result.maps[uqseg.MapName.UNCERTAINTY].grid.matches(result.grid)
        True
    """

    LABELS = "labels"
    UNCERTAINTY = "uncertainty"
    PROBABILITY = "probability_percent"
    OOD = "strangeness"
    EXAMINED = "examined"
    ORGANS = "organs"
