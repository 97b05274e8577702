"""All that a report says, before it is put into any form."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mmnight.evaluation.comparison import Comparison
from mmnight.evaluation.evidence import Evidence
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.stages import Stages


@dataclass(frozen=True)
class DropCheck:
    """Whether a group's interval rules out a loss of more than `allowed` points of AP on a domain."""

    domain: str
    group: str
    allowed: float
    low: float  # the lower end of the interval, or that of a cross-check if it is lower
    withheld: str | None = None  # why the data can rule nothing out

    @property
    def passed(self) -> bool:
        return self.withheld is None and self.low >= -self.allowed


@dataclass(frozen=True)
class Findings:
    groups: list[Group]  # the baseline first
    source: str
    domains: dict[str, Comparison]
    unlabelled: list[str]  # the domains that no run has scores for
    checks: list[DropCheck]
    evidence: list[Evidence]  # on those of them that had frames held out
    stages: Stages | None
    boxless: list[str]  # those of the unlabelled domains that have labels, with no box in them

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def check_drops(domains: Iterable[Comparison], max_drop: Mapping[str, float]) -> Iterator[DropCheck]:
    for domain in domains:
        for entry in domain.others:
            if domain.name in max_drop and (change := entry.scores['AP'].difference):
                low = float(np.min([own.low for own in (change, *entry.cross_checks)]))  # NaN, if any, fails
                yield DropCheck(domain.name, entry.group.name, max_drop[domain.name], low, domain.withheld)
