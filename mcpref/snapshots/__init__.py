"""What a server offers, written down, and what has changed since: `diff(Snapshot.load(path), Snapshot.take(client))`.

- `snapshot` has the file format, and `canonical` gives each value its one spelling.
- `offers` compares two snapshots. It leaves their JSON Schemas to `schemas`, which reads them through `schema_tree` and
  asks `constraints` about each keyword that holds no further schema.
- `changes` and `report` present the result.
- `pin` uses the same comparison to decide which tools to withhold.
"""

from .changes import Change
from .offers import diff
from .report import Diff
from .snapshot import Snapshot

__all__ = ["Change", "Diff", "Snapshot", "diff"]
