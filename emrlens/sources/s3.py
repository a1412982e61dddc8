"""Logs on S3: listing and fetching them."""

import fnmatch
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

from emrlens.exceptions import UnreadableError
from emrlens.parsers.origins import Place, place_of
from emrlens.sources.aws import Aws, explained
from emrlens.sources.cursor import READ_BYTES
from emrlens.sources.held import HeldFile

URL = re.compile(r"(?is)s3[an]?://(?P<bucket>[^/]*)/?(?P<key>.*)")
_FOLDER_MARKERS = ("/", "_$folder$")


class S3Object(NamedTuple):
    aws: Aws
    bucket: str
    key: str
    size: int
    modified: int
    version: str

    @property
    def path(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def place(self) -> Place:
        return place_of(self.path)

    def open(self) -> BinaryIO:
        return self.fetch().open()

    def fetch_start(self, length: int) -> HeldFile:
        """Fetches only its first bytes, as they are stored."""
        with explained("s3:GetObject, and kms:Decrypt if it is encrypted"):
            body = self.aws.s3.get_object(Bucket=self.bucket, Key=self.key, Range=f"bytes=0-{length - 1}")["Body"]
            return HeldFile(self.path, self.place(), self.modified).filled([body.read()], shrink=False)

    def fetch(self) -> HeldFile:
        """What the key holds now, which is newer than the listing if it was uploaded again since."""
        if not self.size:
            return HeldFile(self.path, self.place(), self.modified, self.version)
        for _ in range(self.aws.attempts):
            with explained("s3:GetObject, and kms:Decrypt if it is encrypted"):
                response = self.aws.s3.get_object(Bucket=self.bucket, Key=self.key)
                etag, size = response["ETag"], response["ContentLength"]
                held = HeldFile(
                    self.path, self.place(), _microseconds(response["LastModified"]), version_of(etag, size)
                )
                try:
                    return held.filled(self._body(response, etag), shrink=False)
                except self.aws.s3.exceptions.ClientError as error:
                    if error.response["Error"].get("Code") != "PreconditionFailed":
                        raise
        raise UnreadableError("uploaded again each time that it was being fetched; run this again")

    def _body(self, response: Any, etag: str) -> Iterator[bytes]:
        """botocore retries a request until its headers arrive. A connection that drops after that is resumed here."""
        from botocore.exceptions import HTTPClientError, IncompleteReadError
        from urllib3.exceptions import HTTPError

        done = failures = 0
        while True:
            try:
                for block in response["Body"].iter_chunks(READ_BYTES):
                    done, failures = done + len(block), 0
                    yield block
                return
            except (HTTPClientError, IncompleteReadError, HTTPError) as error:
                if (failures := failures + 1) >= self.aws.attempts:
                    raise HTTPClientError(error=error) from None
            response = self.aws.s3.get_object(Bucket=self.bucket, Key=self.key, Range=f"bytes={done}-", IfMatch=etag)


def list_objects(url: re.Match[str], aws: Aws) -> Iterator[S3Object]:
    """Under the key as a folder; failing that, the key itself, or else whatever starts with it or fits it as a glob."""
    bucket, key = url["bucket"], url["key"]
    folder = _listed(aws, bucket, key and key.removesuffix("/") + "/")
    if first := next(folder, None):
        yield first
        yield from folder
        return
    literal = re.split(r"[*?\[]", key)[0]
    fits = re.compile(fnmatch.translate(key + "*")).match
    for listed in _listed(aws, bucket, literal) if key and not (key == literal and key.endswith("/")) else ():
        if listed.key == key or fits(listed.key):
            yield (first := listed)
        if listed.key == key:
            return
    if not first:
        raise UnreadableError("no objects there")


def find_object(url: re.Match[str], aws: Aws) -> S3Object | None:
    """Returns the object with exactly this key, if there is one."""
    with explained("s3:GetObject"):
        try:
            head = aws.s3.head_object(Bucket=url["bucket"], Key=url["key"])
        except aws.s3.exceptions.ClientError as error:
            if error.response["Error"].get("Code") == "404":
                return None
            raise
    return _object_of(aws, url["bucket"], {**head, "Key": url["key"], "Size": head["ContentLength"]})


def _object_of(aws: Aws, bucket: str, entry: Any) -> S3Object:
    size, modified = entry["Size"], _microseconds(entry["LastModified"])
    return S3Object(aws, bucket, entry["Key"], size, modified, version_of(entry["ETag"], size))


def _listed(aws: Aws, bucket: str, prefix: str) -> Iterator[S3Object]:
    return (entry for entry in entries(aws, bucket, prefix, shallow=False) if isinstance(entry, S3Object))


def entries(aws: Aws, bucket: str, prefix: str, *, shallow: bool) -> Iterator[S3Object | str]:
    """With `shallow`, the prefixes of folders stand for what is in them."""
    delimiter: Any = {"Delimiter": "/"} if shallow else {}
    with explained("s3:ListBucket"):
        for page in aws.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **delimiter):
            yield from (folder["Prefix"] for folder in page.get("CommonPrefixes", ()))
            for entry in page.get("Contents", ()):
                if not is_folder_marker(entry["Key"], entry["Size"]):
                    yield _object_of(aws, bucket, entry)


def is_folder_marker(key: str, size: int) -> bool:
    return not size and key.endswith(_FOLDER_MARKERS)


def version_of(etag: str, size: int) -> str:
    return f"{size} " + etag.strip('"')


def _microseconds(time: datetime) -> int:
    return int(time.timestamp()) * 1_000_000
