"""Requests to one S3 bucket: who asks, where, and what each refusal means.

botocore finds the credentials, region and endpoint as the AWS command does; obstore, which is several times
faster, makes the requests. A server's error page can quote keys and tokens, so only its code is passed on.
"""

# mypy: disable-error-code="import-untyped"

import errno
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NoConnectionError
from obstore.exceptions import BaseError, InvalidPathError, PreconditionError
from obstore.store import S3Store

from ifsce.errors import UsageError
from ifsce.storage.outages import Backoff, OutageError

R = TypeVar("R")

# The time without an answer after which a request is tried again. It runs during an upload too.
_SILENCE, _LONG_UPLOAD = "20s", "1h"
_LONG_UPLOAD_BYTES = 2**18

# 409 is S3's answer to conditional writes that cross; obstore reports it as "already exists".
_PASSING_STATUSES = {0, 408, 409, 429, *range(500, 600)} - {501, 507}
_UNSAID = "the server gives no reason"  # an answer to HEAD has no body
_PASSING_CODES = {"RequestTimeout", "IncompleteBody", "BadDigest"}
# The faults of one key.
_OWN_FAULTS = {
    (400, _UNSAID): errno.EINVAL,
    (403, _UNSAID): errno.EACCES,
    (404, _UNSAID): errno.ENOENT,
    (404, ""): errno.ENOENT,
    (404, "NoSuchKey"): errno.ENOENT,
    (403, "AccessDenied"): errno.EACCES,
    (403, "InvalidObjectState"): errno.EACCES,  # it is archived
    (400, "KeyTooLongError"): errno.ENAMETOOLONG,
    (400, "XMinioInvalidObjectName"): errno.EINVAL,
}


class AccessError(UsageError, OutageError):
    """The bucket cannot be used as it is named, or with these credentials."""


class OddKeyError(Exception):
    """A listing holds a key that obstore cannot represent, and for which it drops the whole page."""


class _Refusal(NamedTuple):
    status: int  # 0 if there was no answer
    code: str = ""

    def __str__(self) -> str:
        return self.code or (f"HTTP status {self.status}" if self.status else "no answer")


def _refusal(error: Exception) -> _Refusal:
    # obstore has no field for either, and gives every failed listing one type.
    text = str(error)
    if isinstance(error, PreconditionError):
        return _Refusal(412)
    if "Received redirect without LOCATION" in text:
        return _Refusal(301)
    if "InvalidCertificate" in text:
        return _Refusal(495, "its certificate is not trusted; see AWS_CA_BUNDLE")
    if code := re.search(r"DeleteObjects request failed .*\(code: (\w+)\)", text):
        return _Refusal(503 if code[1] in ("InternalError", "SlowDown") else 403, code[1])
    status, code = re.search(r"non-2xx status code: (\d{3})", text), re.search(r"<Code>([\w.]+)</Code>", text)
    if status and status[1] in ("400", "403", "404") and "Error performing HEAD" in text:
        return _Refusal(int(status[1]), _UNSAID)
    return _Refusal(int(status[1]) if status else 0, code[1] if code else "")


def connect(bucket: str) -> "Connection":
    """One for each bucket in a process, while its environment stays the same."""
    return _connect(bucket, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=16)
def _connect(bucket: str, _environment: object) -> "Connection":
    return Connection(bucket)


class Connection:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket
        self._mutex = threading.Lock()
        self._clients: dict[object, S3Store] = {}
        self._region_is_checked = False
        with self._asking_botocore():
            self._session = botocore.session.get_session()
            self._credentials = self._session.get_credentials()
            self._boto = self._boto_client(os.environ.get("AWS_REGION") or None)

    def _boto_client(self, region: str | None) -> Any:
        # botocore knows neither AWS_REGION nor AWS_ENDPOINT, which obstore and most other clients obey.
        is_standard = {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} & os.environ.keys()
        endpoint = None if is_standard else os.environ.get("AWS_ENDPOINT") or None
        config = Config(signature_version=None if self._credentials else UNSIGNED)
        return self._session.create_client("s3", region, endpoint_url=endpoint, config=config)

    @contextmanager
    def _asking_botocore(self) -> Iterator[None]:
        try:
            yield
            return
        except ClientError as error:
            raise self.refused(error.response["Error"].get("Code", "")) from None
        except (NoConnectionError, HTTPClientError):
            raise OutageError(f"s3://{self._bucket} is out of reach; repeat the command.") from None
        except (BotoCoreError, ValueError, RuntimeError) as error:
            raise AccessError(
                f"The AWS settings cannot be used ({type(error).__name__}); check AWS_PROFILE, the keys "
                "and AWS_ENDPOINT_URL, or log in again."
            ) from None

    def _client(self, silence: str) -> S3Store:
        with self._mutex, self._asking_botocore():
            # botocore renews credentials that are about to expire.
            keys = self._credentials and self._credentials.get_frozen_credentials()
            region, endpoint = self._boto.meta.region_name, self._boto.meta.endpoint_url.rstrip("/")
            if (wanted := (silence, keys, region)) not in self._clients:
                config: Any = {
                    "endpoint": endpoint,
                    "region": "us-east-1" if region == "aws-global" else region,
                    "virtual_hosted_style_request": False,
                }
                if keys:
                    config |= {"access_key_id": keys.access_key, "secret_access_key": keys.secret_key}
                    config |= {"session_token": keys.token} if keys.token else {}
                else:
                    config["skip_signature"] = True
                options: Any = {"allow_http": endpoint.startswith("http:")}
                options |= {"timeout": "1d", "read_timeout": silence}
                if bundle := self._session.get_config_variable("ca_bundle"):
                    options["root_certificate"] = Path(bundle).read_bytes()
                # obstore's own retries would send a write again without asking whether it is still wanted.
                self._clients[wanted] = S3Store(
                    self._bucket, config=config, client_options=options, retry_config={"max_retries": 0}
                )
            return self._clients[wanted]

    def request(
        self,
        key: str,
        send: Callable[[S3Store], R],
        *,
        before: Callable[[], None] = lambda: None,
        upload: int = 0,
        patience: float | None = None,
    ) -> R:
        """Send until it is answered, calling `before` each time. A failed condition is FileExistsError."""
        location = f"s3://{self._bucket}/{key}"
        backoff = Backoff(f"s3://{self._bucket}", patience)
        while True:
            boto, client = self._boto, self._client(_LONG_UPLOAD if upload > _LONG_UPLOAD_BYTES else _SILENCE)
            before()
            try:
                return send(client)
            except InvalidPathError:
                raise OddKeyError from None
            except (BaseError, FileNotFoundError) as error:
                refusal = _refusal(error)
            # Raised out here, our errors do not carry obstore's with them.
            if refusal.status in _PASSING_STATUSES or refusal.code in _PASSING_CODES:
                backoff.pause(str(refusal))
            elif refusal.status in (304, 412):
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), location)
            elif refusal.status in (301, 307, 400) and self._has_moved(boto):
                continue
            elif number := errno.ENOSPC if refusal.status == 507 else _OWN_FAULTS.get(refusal):
                note = ", with no credentials" if number == errno.EACCES and not self._credentials else ""
                raise OSError(number, f"{os.strerror(number)}: {refusal}{note}", location)
            else:
                raise self.refused(str(refusal))

    def _has_moved(self, boto: Any) -> bool:
        """Ask once for the bucket's region, and say whether it is another than a client's."""
        with self._mutex, self._asking_botocore():
            if not self._region_is_checked:
                try:
                    answer = boto.head_bucket(Bucket=self._bucket)
                except ClientError as error:
                    answer = error.response
                if region := answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region"):
                    self._boto = self._boto_client(region)
                self._region_is_checked = True
            return bool(self._boto.meta.region_name != boto.meta.region_name)

    def refused(self, reason: str) -> AccessError:
        _connect.cache_clear()  # a worker that lives on then reads the user's new credentials
        if reason == "NoSuchBucket":
            return AccessError(
                f"There is no bucket s3://{self._bucket}; check its name and AWS_ENDPOINT_URL."
            )
        advice = (
            "check the credentials and their rights" if self._credentials else "no credentials were found"
        )
        return AccessError(
            f"s3://{self._bucket} cannot be used ({reason}); {advice} (AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY)."
        )

    def list_any_keys(self, prefix: str, after: str) -> Iterator[tuple[str, int, str]]:
        """Key, size and ETag, by botocore's slow listing, which takes any key."""
        pages = self._boto.get_paginator("list_objects_v2")
        with self._asking_botocore():
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, StartAfter=after):
                yield from ((each["Key"], each["Size"], each["ETag"]) for each in page.get("Contents", ()))
