"""emrlens init"""

import json
import os
from functools import partial
from importlib.resources import files
from typing import Annotated

import typer

from emrlens.api import Lens
from emrlens.exceptions import EmrlensError


def init(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="Folders, files, or S3 or HDFS URLs to follow.")
    ] = None,
) -> None:
    """Write a settings file, with every key explained. One that exists is left alone.

    Example: emrlens init s3://my-logs/elasticmapreduce/
    """
    path = Lens().settings_file
    places = (source if "://" in source else os.path.abspath(os.path.expanduser(source)) for source in sources or ())
    listed = "".join(f"  - path: {json.dumps(place)}\n" for place in dict.fromkeys(places))
    text = (files(__package__) / "emrlens.yaml").read_text("utf-8").replace("\nsources:\n", f"\nsources:\n{listed}")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            file.write(text)
    except FileExistsError:
        raise EmrlensError(f"{path} exists already. Edit it, or remove it first.") from None
    print(f"Wrote {path}. Add {'' if sources else 'sources and '}notifiers to it, then run: emrlens daemon")
