"""What a table of results is made of: `configs/tables/*.yaml`."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from mmnight.config.shipped import SHIPPED
from mmnight.datasets.readers.base import read_yaml
from mmnight.errors import UserError


class Row(Struct, forbid_unknown_fields=True):
    config: str  # a shipped config's name, or a path from the table's folder
    seeds: Annotated[int, Meta(ge=1, le=100)] = 1
    train: bool = True  # false if it needs images from elsewhere; it is then shown only once it has been run
    published: tuple[str, ...] = ()


class Table(Struct, forbid_unknown_fields=True):
    rows: Annotated[tuple[Row, ...], Meta(min_length=1)]
    published: tuple[str, ...] = ()  # the headings of the rows' published figures
    baseline: str | None = None  # the row that the others' gain on the last target is measured from
    oracle: str | None = None  # the row that closes all of the gap on the `common` classes
    common: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        names = [row.config for row in self.rows]
        if len({Path(name).stem for name in names}) < len(names):
            raise ValueError('Two rows have configs of one name, and would share a work dir')
        if missing := {self.baseline, self.oracle} - {None, *names}:
            raise ValueError(f"No row has the config '{missing.pop()}'")
        if any(len(row.published) > len(self.published) for row in self.rows):
            raise ValueError('A row has more published figures than there are headings')


def locate_table(table: str | Path) -> Path:
    """A path, or else the name of a shipped table."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob('tables/*.yaml'))}
    if (path := Path(table).expanduser()).is_file():
        return path
    if str(table) not in shipped:
        raise UserError(f"There is no table '{table}'. Give a YAML file, or one of: {', '.join(shipped)}.")
    return shipped[str(table)]


def read_table(path: Path) -> Table:
    try:
        return msgspec.convert(read_yaml(path), Table, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f'{path} is not a valid table: {str(error).replace("$.", "")}.') from None
