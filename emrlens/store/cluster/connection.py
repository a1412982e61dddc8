"""One way to ask either server, through its own client. No message has a credential."""

import logging
import random
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson

from emrlens import deadlines
from emrlens.exceptions import EmrlensError, QueryError, StoreError, innermost
from emrlens.settings.store import Cluster
from emrlens.sources.aws import explained

Json = dict[str, Any]
_Send = Callable[[str, str, Mapping[str, str], bytes | None, str], tuple[int, Any]]  # raises ConnectionError
_TIMEOUT_SECONDS, _GREETING_SECONDS = 300, 10
_LONGEST_PAUSE_SECONDS = 10
_JSON, _NDJSON = "application/json", "application/x-ndjson"
PASSING = (429, 502, 503, 504)
_TOO_MUCH = ("too_many_clauses", "too_many_nested_clauses", "too_complex_to_determinize", "too_many_buckets")


def location_of(cluster: Cluster) -> str:
    if cluster.cloud_id:
        return f"Elastic Cloud's {cluster.cloud_id.partition(':')[0]}"
    try:
        url = urlsplit(cluster.url or "")
        if url.scheme in ("http", "https") and url.hostname:
            port = url.port or (443 if url.scheme == "https" else 80)
            host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
            return f"{url.scheme}://{host}:{port}{url.path.rstrip('/')}"
    except ValueError:
        pass
    raise StoreError("store: write a URL such as https://search.internal:9200")


def pauses(seconds: float) -> Iterator[None]:
    """Once at once, and then after ever longer pauses, for so long."""
    deadline, pause = time.monotonic() + seconds, 0.1
    yield
    while time.monotonic() < deadline:
        time.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield


class Connection:
    def __init__(self, cluster: Cluster, is_opensearch: bool) -> None:
        self.cluster, self.location = cluster, location_of(cluster)
        self._send = (_opensearch if is_opensearch else _elasticsearch)(cluster)

    def ask(
        self, method: str, path: str, body: Json | bytes | None = None, *, allow: tuple[int, ...] = (), **params: str
    ) -> Json:
        """Bytes are lines of JSON. An answer with a status in `allow` is empty but for that `status`."""
        content = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        for _ in pauses(self.cluster.patience):
            deadlines.check()
            try:
                status, answer = self._send(
                    method, path, params, content, _NDJSON if isinstance(body, bytes) else _JSON
                )
            except ConnectionError as error:
                failure = f"cannot be reached: {error}"
                continue
            if status in allow:
                return {"status": status}
            if status < 300 and not (missing := _missing_shards(answer, path)):
                return dict(answer)
            failure = missing if status < 300 else f"answered {status}: {reason_in(answer)}"
            if any(sign in str(answer) for sign in _TOO_MUCH):
                raise QueryError(f"the query is too large for the search cluster: {reason_in(answer)}")
            if status >= 300 and status not in PASSING:
                break
        raise StoreError(f"the store at {self.location} {failure}")


def reason_in(answer: Any) -> str:
    error = answer.get("error", answer) if isinstance(answer, dict) else answer
    if isinstance(error, dict):
        error = (error.get("root_cause") or [error])[0]
        error = f"{error.get('type')}: {error.get('reason')}" if "type" in error else error
    return " ".join(str(error).split())[:300]


def _missing_shards(answer: Any, path: str) -> str:
    """A part of an answer must never pass for the whole."""
    for part in answer.get("responses", [answer]):
        shards = part.get("_shards", {}) if path.endswith("search") else {}
        if "error" in part or part.get("timed_out") or shards.get("successful", 0) < shards.get("total", 0):
            return f"answered in part: {reason_in(part['error']) if 'error' in part else 'some shards are missing'}"
    return ""


@lru_cache
def connected(cluster: Cluster, is_opensearch: bool) -> Connection:
    return Connection(cluster, is_opensearch)


@lru_cache
def says_it_is_opensearch(cluster: Cluster) -> bool:
    """A server that cannot be reached at first is not waited for."""
    if cluster.cloud_id or cluster.aws_region:
        return bool(cluster.aws_region)
    import requests

    location, key = location_of(cluster), {"authorization": f"ApiKey {cluster.api_key}"} if cluster.api_key else {}
    try:
        with requests.Session() as session:
            session.trust_env = False  # the clients use neither the environment's proxy nor .netrc
            answer = session.get(
                location, auth=_login(cluster), headers=key, verify=cluster.ca_file or True, timeout=_GREETING_SECONDS
            )
    except (OSError, ValueError) as error:
        raise StoreError(f"the store at {location} cannot be reached: {_reason_of(error)}") from None
    if answer.status_code == 401:
        raise StoreError(f"the store at {location} wants another login: give user and password, or api_key")
    if "x-elastic-product" in answer.headers:
        return False
    if answer.status_code == 403 and "es:ESHttp" in answer.text:
        raise StoreError(f"the store at {location} wants requests that are signed for AWS: give aws_region")
    # Each server refuses this page, in its own words, to a user who may only use indices.
    if "action [cluster:monitor/main] is unauthorized" in answer.text:
        return False
    if "no permissions for [cluster:monitor/main]" in answer.text:
        return True
    if "opensearch" in (answer.text + answer.headers.get("x-opensearch-version", "")).lower():
        return True
    raise StoreError(
        f"{location} answered {answer.status_code}, and is neither Elasticsearch 8 or later nor OpenSearch"
    )


def _login(cluster: Cluster) -> tuple[str, str] | None:
    url = urlsplit(cluster.url or "")
    user = cluster.user or unquote(url.username or "")
    return (user, cluster.password or unquote(url.password or "")) if user else None


def _reason_of(error: BaseException) -> str:
    error = innermost(error)
    return str(getattr(error, "verify_message", None) or getattr(error, "strerror", None) or type(error).__name__)


def _elasticsearch(cluster: Cluster) -> _Send:
    import elasticsearch
    from elasticsearch.serializer import OrjsonSerializer

    logging.getLogger("elastic_transport").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=elasticsearch.ElasticsearchWarning)
    options: Json = {"cloud_id": cluster.cloud_id} if cluster.cloud_id else {"hosts": location_of(cluster)}
    options |= {"ca_certs": cluster.ca_file} if cluster.ca_file else {}
    try:
        client = elasticsearch.Elasticsearch(
            api_key=cluster.api_key,
            basic_auth=_login(cluster),
            request_timeout=_TIMEOUT_SECONDS,
            max_retries=0,
            serializer=OrjsonSerializer(),
            **options,
        )
    except ValueError as error:
        raise StoreError(f"store: {error}") from None

    def send(method: str, path: str, params: Mapping[str, str], body: bytes | None, kind: str) -> tuple[int, Any]:
        headers = {"accept": _JSON} | ({"content-type": kind} if body else {})
        try:
            return 200, client.perform_request(method, path, params=params, headers=headers, body=body).body
        except elasticsearch.UnsupportedProductError:
            raise StoreError(f"{location_of(cluster)} is not Elasticsearch") from None
        except elasticsearch.ApiError as error:
            return error.status_code, error.body
        except elasticsearch.TransportError as error:
            raise ConnectionError(_reason_of(error)) from None

    return send


def _aws_credentials() -> object:
    import boto3

    try:
        with explained("sts:AssumeRole"):
            if not (credentials := boto3.Session().get_credentials()):
                raise StoreError("aws_region needs AWS credentials, and none were found")
            credentials.get_frozen_credentials()  # or the client would take their failure for a lost connection
    except EmrlensError as error:
        raise StoreError(f"store: {error}") from None
    return credentials


def _opensearch(cluster: Cluster) -> _Send:
    try:
        import opensearchpy
    except ImportError:
        raise StoreError("OpenSearch needs its client. Install it with: pip install opensearch-py") from None

    class Serializer(opensearchpy.JSONSerializer):
        def loads(self, s: str) -> Any:
            return orjson.loads(s)

    logging.getLogger("opensearch").setLevel(logging.ERROR)
    login: object = _login(cluster)
    if cluster.aws_region:
        login = opensearchpy.Urllib3AWSV4SignerAuth(_aws_credentials(), cluster.aws_region, "es")
    options: Json = {"ca_certs": cluster.ca_file} if cluster.ca_file else {}
    client = opensearchpy.OpenSearch(
        location_of(cluster),
        http_auth=login,
        timeout=_TIMEOUT_SECONDS,
        max_retries=0,
        serializer=Serializer(),
        **options,
    )

    def send(method: str, path: str, params: Mapping[str, str], body: bytes | None, kind: str) -> tuple[int, Any]:
        try:
            return 200, client.transport.perform_request(
                method, path, dict(params), body, headers={"content-type": kind}
            )
        except opensearchpy.ConnectionError as error:
            raise ConnectionError(_reason_of(error)) from None
        except opensearchpy.TransportError as error:
            return int(error.status_code), error.info or error.error
        except opensearchpy.SerializationError:
            raise StoreError(f"{location_of(cluster)} is not OpenSearch: its answer is not JSON") from None

    return send
