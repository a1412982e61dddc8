"""Where logs come from, and how long they are kept."""

import posixpath
import re
from typing import Annotated, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from emrlens.dialects import Dialect, OwnLayout
from emrlens.events import HDFS_URL
from emrlens.settings.parts import AS_LIST, Duration, Names, Section, Size, Text, Zone, beside_the_file, checked

_IN_A_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _layout(written: object) -> OwnLayout:
    from emrlens.parsers.layouts.own import own_layout  # which most commands have no use for

    return own_layout(str(written))


Layouts = Annotated[list[Annotated[OwnLayout, PlainValidator(checked(_layout))]], AS_LIST]


class Source(Section):
    path: str = Field(min_length=1, description="A folder, file or glob, or a folder on S3 or in HDFS")
    every: Duration | None = Field(
        default=None,
        description="Between polls. Unset: 60s on S3, 6h with a queue, 5s or more in HDFS, 30s or more on disk",
    )
    queue: str | None = Field(default=None, description="The URL of an SQS queue with the bucket's notifications")
    include: Names = Field(default=[], description="Reads only paths with one of these names or globs")
    exclude: Names = Field(default=[], description="Leaves out paths with one of these names or globs")
    timezone: Zone = Field(default="UTC", description="Of times that name none")
    layout: Layouts = Field(default=[], description="As `layouts`, for these files")
    tags: dict[str, Text] = Field(default={}, description="Fields that its events get")
    profile: str | None = Field(default=None, description="The AWS profile")
    region: str | None = Field(default=None, description="The AWS region")
    endpoint_url: str | None = Field(default=None, description="In place of AWS's own endpoint")

    @property
    def is_s3(self) -> bool:
        return bool(re.match("(?i)s3[an]?://", self.path))

    @property
    def is_hdfs(self) -> bool:
        return bool(HDFS_URL.fullmatch(self.path))

    @property
    def regex(self) -> str:
        """Matches the paths of its files, rotated ones too."""
        start, path = "", re.sub("(?i)^s3[an]?://", "s3://", self.path).rstrip("/")
        if url := HDFS_URL.fullmatch(self.path):  # Without a host, it is whichever one Hadoop's settings name.
            start = f"{url['scheme'].lower()}://{re.escape(url['authority']) or '[^/]*'}"
            path = posixpath.normpath("/" + url["name"].lstrip("/")).rstrip("/")
        parts = re.findall(r"\*\*/?|\[[^\]]+\]|.", path)
        regex = [_IN_A_GLOB.get(it) or (it.replace("[!", "[^") if it[1:] else re.escape(it)) for it in parts]
        if extension := re.search(r"(?<=[^/])\.\w+$", path):
            regex.insert(-len(extension[0]), "(?:[._-][0-9][^/]*)?")
        return f"^{start}{''.join(regex)}(?:/|$|[._-]+[0-9][^/]*$|\\.(?:gz|bz2|xz|zst|old|bak)[^/]*$)"

    def dialect(self, zone: str | None = None) -> Dialect:
        """Returns how its files are read. `zone` overrides its own."""
        is_zone_stated = bool(zone) or "timezone" in self.model_fields_set
        return Dialect(zone or self.timezone, tuple(self.layout), is_zone_stated)

    @model_validator(mode="after")
    def _can_be_followed(self, info: ValidationInfo) -> Self:
        is_url = self.is_s3 or self.is_hdfs
        if self.path == "-" or ("://" in self.path and not is_url):
            raise ValueError("a path is a file, a folder, a glob, or an s3://, hdfs://, webhdfs:// or swebhdfs:// URL")
        if is_url and re.search(r"[*?]|(?<!://)\[", self.path):
            raise ValueError(f"give the {self.path.partition(':')[0]}:// folder here, and the pattern under include")
        if self.queue and not self.is_s3:
            raise ValueError("only an s3:// path can have a queue")
        self.path = self.path if is_url else beside_the_file(self.path, info)
        return self


class Retention(Section):
    older_than: Duration | None = Field(default=None, description="Events older than this are removed")
    max_size: Size | None = Field(
        default=None, description="Beyond it, the oldest are removed. Not for a search cluster"
    )

    def before(self, now: float) -> int | None:
        """In microseconds."""
        return None if self.older_than is None else int((now - self.older_than) * 1e6)
