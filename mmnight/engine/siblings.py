"""Finding the folder of a run's parent, among the folders beside its own."""

from mmnight.config.merging import Dict
from mmnight.engine.run_folder import RunFolder
from mmnight.storage import digest


def folder_for_parent(name: str, identity: Dict, child: RunFolder) -> RunFolder:
    """A sibling that holds a run of this identity, or else a free one."""
    path = child.path
    home = path.parent if path.name not in ('', '..') else path.resolve().parent
    siblings = [RunFolder(each) for each in sorted(home.glob('*')) if each.resolve() != path.resolve()]
    fitting = [each for each in siblings if each.identity() == each.as_recorded(identity) and not each.lengthened]
    ancestors = _ancestors_of(child, siblings)
    # A run of 0.5.0 fits whatever its frames were, so it is taken only by the chain that it is part of.
    for is_meant in (ancestors.__contains__, lambda each: each.identity() == identity, lambda each: not each.finished):
        if same := list(filter(is_meant, fitting)):
            return max(same, key=lambda folder: folder.finished)
    usual = RunFolder(home / name)
    if usual.is_free() and usual.identity() is None and usual.path.resolve() != path.resolve():
        return usual
    return RunFolder(home / f'{name}-{digest(identity)[:8]}')


def _ancestors_of(child: RunFolder, siblings: list[RunFolder]) -> list[RunFolder]:
    by_digest = {digest(each.identity()): each for each in siblings}
    chain = [child] if child.started else []
    while chain and (parent := by_digest.pop((chain[-1].identity() or {}).get('starting weights', ''), None)):
        chain.append(parent)
    return chain[1:]
