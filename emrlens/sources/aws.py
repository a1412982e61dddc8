"""AWS clients, and what their failures mean to the user."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from emrlens.exceptions import EmrlensError, UnreadableError
from emrlens.sources.files import DELETED

if TYPE_CHECKING:
    from botocore.exceptions import ClientError
    from types_boto3_emr import EMRClient
    from types_boto3_s3 import S3Client
    from types_boto3_sqs import SQSClient

CONNECTIONS = 32
_ATTEMPTS = 6  # with the standard back-off, about 15 s of trying
_CONNECT_SECONDS = 10
_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired")
_SIGN_IN_AGAIN = "the AWS credentials have expired. Sign in again, and repeat the command."
_INVALID = (
    *("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidClientTokenId"),
    *("UnrecognizedClientException", "InvalidSignatureException", "RequestTimeTooSkewed"),
)
ARCHIVED = "archived; restore it with `aws s3api restore-object`, then run this again"
_REASONS = {
    "NoSuchBucket": "no such bucket",
    "NoSuchKey": DELETED,
    "InvalidObjectState": ARCHIVED,
    "SlowDown": "S3 kept asking to slow down; run this again",
}


@dataclass(frozen=True)
class Aws:
    """What is left out comes from the standard chain: environment, config files, then the machine's role."""

    profile: str | None = None
    region: str | None = None
    endpoint_url: str | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """Another process makes its own clients, and keeps them."""
        return _kept, (self.profile, self.region, self.endpoint_url)

    @cached_property
    def s3(self) -> S3Client:
        client: S3Client = self._client("s3")
        return client

    @cached_property
    def emr(self) -> EMRClient:
        client: EMRClient = self._client("emr")
        return client

    @cached_property
    def sqs(self) -> SQSClient:
        client: SQSClient = self._client("sqs")
        return client

    @property
    def attempts(self) -> int:
        stated = os.environ.get("AWS_MAX_ATTEMPTS", "")
        return int(stated) if stated.isdecimal() and int(stated) else _ATTEMPTS

    def log_uri(self, cluster: str) -> str:
        """The folder that holds this cluster's logs."""
        with explained("elasticmapreduce:DescribeCluster"):
            try:
                described = self.emr.describe_cluster(ClusterId=cluster)["Cluster"]
            except self.emr.exceptions.ClientError as error:
                if error.response["Error"].get("Code") not in ("InvalidRequestException", "ResourceNotFoundException"):
                    raise
                raise UnreadableError(
                    f"EMR knows no such cluster in {self.emr.meta.region_name}. Try another --region, or give its"
                    " s3:// folder: EMR forgets a cluster two months after it ends"
                ) from None
        if not described.get("LogUri"):
            raise UnreadableError("it was started without a log URI, so its logs are only on its nodes")
        return f"{described['LogUri'].removesuffix('/')}/{cluster}/"

    def _client(self, service: Any) -> Any:
        import boto3
        from botocore.config import Config

        config = Config(
            retries={"mode": "standard", "total_max_attempts": self.attempts},
            max_pool_connections=CONNECTIONS,
            connect_timeout=_CONNECT_SECONDS,
        )
        region = self.region or os.environ.get("AWS_REGION")  # the AWS CLI reads this one, and boto3 does not
        try:
            session = boto3.Session(profile_name=self.profile, region_name=region)
            return session.client(service, endpoint_url=self.endpoint_url, config=config)
        except ValueError as error:
            raise EmrlensError(str(error)) from None


@cache
def _kept(*options: str | None) -> Aws:
    return Aws(*options)


@contextmanager
def explained(permission: str) -> Iterator[None]:
    """Raises UnreadableError for what concerns one request, and EmrlensError for what would fail them all."""
    from botocore import exceptions as boto

    try:
        yield
    except boto.ClientError as error:
        raise _refusal(error, permission) from None
    except boto.NoCredentialsError:
        raise EmrlensError(
            "no AWS credentials were found. Run `aws configure` or `aws sso login`, give --profile,"
            " or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None
    except (boto.SSOError, boto.TokenRetrievalError) as error:
        raise EmrlensError(f"the AWS sign-in is missing or has expired. Run `aws sso login`. ({error})") from None
    except boto.NoRegionError:
        raise EmrlensError("a cluster id or queue needs its region. Give --region, or set AWS_REGION.") from None
    except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError, boto.ParamValidationError) as error:
        raise UnreadableError(" ".join(str(error).split())[:300]) from None
    except boto.BotoCoreError as error:
        raise EmrlensError(f"AWS cannot be used: {error}") from None
    except RuntimeError as error:  # botocore has no class for credentials that state their own expiry
        if "credentials are still expired" not in str(error):
            raise
        raise EmrlensError(_SIGN_IN_AGAIN) from None


def _refusal(error: ClientError, permission: str) -> EmrlensError:
    details = error.response.get("Error", {})
    code, message = details.get("Code", ""), details.get("Message", "")
    if code in _EXPIRED:
        return EmrlensError(_SIGN_IN_AGAIN)
    if code in _INVALID or error.operation_name.startswith(("AssumeRole", "GetRoleCredentials")):
        return EmrlensError(f"AWS does not accept the credentials: {message}")
    if code in ("AccessDenied", "AccessDeniedException", "403"):
        more = "" if message.lower() in ("access denied", "forbidden", "") else f" ({message})"
        return UnreadableError(f"access denied; it takes {permission}{more}")
    return UnreadableError(_REASONS.get(code, f"{code}: {message}"))
