"""moto as S3 and Glue, with a way to answer some requests with an error."""

import json
import logging
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import boto3
import requests
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

URL = "http://127.0.0.1:9000"
BUCKET = "lake"


@dataclass
class Refusal:
    """An error to answer with. Its regexes see `PUT /lake/key` for S3, and `AWSGlue.GetTable` for Glue."""

    requests: str
    status: int
    code: str
    message: str
    times: float = float("inf")
    after: str | None = (
        None  # Nothing is refused until a request like this is carried out. Its answer is the first lost.
    )


class AwsServer:
    def __init__(self) -> None:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.refusals: list[Refusal] = []
        self._moto = DomainDispatcherApplication(create_backend_app)
        threading.Thread(target=make_server("127.0.0.1", 9000, self._answer, True).serve_forever, daemon=True).start()
        self.s3 = boto3.client("s3", "us-east-1", endpoint_url=URL, aws_access_key_id="a", aws_secret_access_key="b")

    def reset(self) -> None:
        requests.post(f"{URL}/moto-api/reset", timeout=60).raise_for_status()
        self.s3.create_bucket(Bucket=BUCKET)

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ, shallow=True)
        target = request.headers.get("X-Amz-Target")
        name = target or f"{request.method} {request.full_path}"
        application: Any = self._moto
        for refusal in self.refusals:
            if refusal.after and re.search(refusal.after, name):
                Response.from_app(self._moto, environ, buffered=True)
                refusal.after = None
            elif refusal.after or refusal.times <= 0 or not re.search(refusal.requests, name):
                continue
            refusal.times -= 1
            application = _to_json_error(refusal) if target else _to_xml_error(refusal)
            break
        answer: Iterable[bytes] = application(environ, start_response)
        return answer


def _to_json_error(refusal: Refusal) -> Response:
    body = json.dumps({"__type": refusal.code, "Message": refusal.message})
    return Response(body, refusal.status, content_type="application/x-amz-json-1.1")


def _to_xml_error(refusal: Refusal) -> Response:
    body = f"<Error><Code>{refusal.code}</Code><Message>{refusal.message}</Message></Error>"
    return Response(body, refusal.status, content_type="application/xml")
