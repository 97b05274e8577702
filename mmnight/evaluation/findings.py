"""All that a report says, before it is put into any form."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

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
    low: float  # the lower end of the interval

    @property
    def passed(self) -> bool:
        return self.low >= -self.allowed


@dataclass(frozen=True)
class Findings:
    groups: list[Group]  # the baseline first
    source: str
    domains: dict[str, Comparison]
    unlabelled: list[str]  # the domains that no run has scores for
    checks: list[DropCheck]
    evidence: list[Evidence]  # on those of them that had frames held out
    stages: Stages | None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def check_drops(domains: Iterable[Comparison], max_drop: Mapping[str, float]) -> Iterator[DropCheck]:
    for domain in domains:
        for entry in domain.others:
            if domain.name in max_drop and (change := entry.scores['AP'].difference):
                yield DropCheck(domain.name, entry.group.name, max_drop[domain.name], change.low)
