"""Log analytics and troubleshooting for Amazon EMR and Hadoop. Start from `Lens`."""

import os
from typing import TYPE_CHECKING

from emrlens.api import Lens
from emrlens.exceptions import EmrlensError, QueryError, StoreError

if TYPE_CHECKING:
    from emrlens.diagnose.model import Report

__all__ = ["EmrlensError", "Lens", "QueryError", "StoreError", "why"]


def why(target: str | os.PathLike[str] | None = None, *, wait: str | None = None) -> "Report":
    """Short for `Lens().why`."""
    return Lens().why(target, wait=wait)
