"""A report's summary in the terminal."""

from typing import TYPE_CHECKING

from mmnight.cli.tables import print_table
from mmnight.visualization.report import summary

if TYPE_CHECKING:
    from mmnight.evaluation.findings import Findings


def print_findings(findings: 'Findings') -> None:
    for table in summary.all_tables(findings):
        print_table(table.header, table.rows)
    print(*summary.notes(findings), *map(summary.describe_check, findings.checks), sep='\n')
