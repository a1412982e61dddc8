"""Log analytics and troubleshooting for Amazon EMR and Hadoop. Start from `Lens`."""

from emrlens.api import Lens
from emrlens.exceptions import EmrlensError, QueryError, StoreError

__all__ = ["EmrlensError", "Lens", "QueryError", "StoreError"]
