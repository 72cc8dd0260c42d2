"""What `dataset.json` says about channels and labels, and what can be concluded from their names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from uqseg.imaging.anatomy import names_a_lesion, words_of
from uqseg.model.plans import ChannelPlan

MAX_LABEL = 32767
_ROLE_NAMES = {"ct": re.compile(r"\b(ct|ctres|cect|hu)\b"), "pet": re.compile(r"\b(pet|pt|suv|suvbw|fdg|psma)\b")}
_NAMES_OF_NORMALISATIONS = {"nonorm", "zscore", "rescale to 0 1", "rgb to 0 1"}


@dataclass(frozen=True)
class Dataset:
    """`head_labels` has the label that each output of the network paints; `members` what each name stands for."""

    channel_names: tuple[str, ...]
    head_labels: tuple[int, ...]
    has_regions: bool
    label_names: dict[int, str]
    members: dict[str, tuple[int, ...]]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Dataset:
        channels = data.get("channel_names") or data["modality"]
        members = {
            name: tuple(map(int, value if isinstance(value, list) else [value]))
            for name, value in data["labels"].items()
            if name != "ignore"
        }
        members = {name: values for name, values in members.items() if any(values)}
        has_regions = any(len(values) > 1 for values in members.values())
        painted = data["regions_class_order"] if has_regions else [values[0] for values in members.values()]
        names = dict(zip(map(int, painted), members, strict=True))
        heads = tuple(map(int, painted)) if has_regions else (0, *sorted(names))
        if not names or not all(0 < label <= MAX_LABEL for label in names):
            raise ValueError(f"labels {sorted(names)}")
        return cls(tuple(str(channels[key]) for key in sorted(channels, key=int)), heads, has_regions, names, members)

    @classmethod
    def of_labels(cls, names: Sequence[str]) -> Dataset:
        """With these as the labels from 1, and no channel."""
        labels = dict(enumerate(names, 1))
        return cls((), (0, *labels), False, labels, {name: (label,) for label, name in labels.items()})

    @property
    def foreground_labels(self) -> tuple[int, ...]:
        return tuple(sorted({label for values in self.members.values() for label in values} - {0}))

    def evident_lesion_labels(self) -> tuple[int, ...] | None:
        """Those whose names say so, or the only label."""
        if len(self.label_names) == 1:
            return tuple(self.label_names)
        named = [values for name, values in self.members.items() if names_a_lesion(name)]
        return tuple(sorted({label for values in named for label in values} & set(self.label_names))) or None

    def evident_roles(self, plans: Sequence[ChannelPlan]) -> tuple[str, ...] | None:
        """Roles where the names leave no doubt. In nnU-Net a name also picks the normalisation, so names often lie."""
        roles = []
        for name, plan in zip(map(words_of, self.channel_names), plans, strict=True):
            matches = [role for role, pattern in _ROLE_NAMES.items() if pattern.search(name)]
            like_suv = plan.foreground["percentile_00_5"] >= 0 and plan.foreground["mean"] < 20
            if len(matches) > 1 or name in _NAMES_OF_NORMALISATIONS or (matches == ["ct"] and like_suv):
                return None
            roles.append(matches[0] if matches else "other")
        known = [role for role in roles if role != "other"]
        is_pet_first = known == ["pet", "ct"] and tuple(roles) == self.likely_roles(plans)
        return tuple(roles) if is_pet_first or known in ([], ["ct"], ["pet"], ["ct", "pet"]) else None

    def likely_roles(self, plans: Sequence[ChannelPlan]) -> tuple[str, ...]:
        """To offer, by the values in the training labels: of a CT and a PET, only the CT has negative ones."""
        lows = [plan.foreground["percentile_00_5"] for plan in plans[:2]]
        first = ["pet", "ct"] if lows[0] >= 0 and (len(lows) == 1 or lows[1] < 0) else ["ct", "pet"]
        return tuple([*first, *["other"] * len(plans)][: len(plans)])
