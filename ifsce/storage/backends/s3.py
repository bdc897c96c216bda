"""Requests to one S3 bucket: who asks, where, and how often.

botocore finds the credentials, region and endpoint as the AWS command does; obstore, which is several times
faster, makes the requests.
"""

# mypy: disable-error-code="import-untyped"

import errno
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, MissingDependencyException
from botocore.exceptions import ConnectionError as NoConnectionError
from obstore.exceptions import BaseError, InvalidPathError
from obstore.store import S3Store

from ifsce.errors import UsageError
from ifsce.storage.backends.outages import Backoff, OutageError
from ifsce.storage.backends.s3_refusals import NO_CONDITIONS, Refusal

if TYPE_CHECKING:
    from obstore import ObjectMeta

Kind = Literal["read", "conditional write", "other"]

# The time without an answer after which a request is tried again. It runs during an upload too.
_SILENCE, _LONG_UPLOAD = "20s", "1h"
_LONG_UPLOAD_BYTES = 2**18


class AccessError(UsageError, OutageError):
    """The bucket cannot be used as it is named, or with these credentials."""


class OddKeyError(Exception):
    """A listing holds a key that obstore cannot represent, and for which it drops the whole page."""


def head(client: S3Store, key: str) -> ObjectMeta:
    try:
        return client.head(key)
    except BaseError as error:
        if Refusal.of(error).status not in (400, 403):
            raise
    # An answer to HEAD has no body, so only GET can tell throttling from a lasting fault.
    return client.get(key).meta


def _settings_advice(error: Exception) -> str:
    name = type(error).__name__
    if isinstance(error, MissingDependencyException):
        return 'a profile from `aws login` needs one more package: pip install "botocore[crt]"'
    if name.startswith("Login"):
        return "run `aws login` again"
    if "SSO" in name or name == "TokenRetrievalError":
        return "run `aws sso login` again"
    return "check AWS_PROFILE, the keys and AWS_ENDPOINT_URL, or log in again"


def connect(bucket: str) -> Connection:
    """One for each bucket in a process, while its environment stays the same."""
    return _connect(bucket, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@lru_cache(maxsize=16)
def _connect(bucket: str, _environment: object) -> Connection:
    return Connection(bucket)


class Connection:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket
        self._mutex = threading.Lock()
        self._clients: dict[object, S3Store] = {}
        self._region_is_checked = False
        self._pays = os.environ.get("AWS_REQUEST_PAYER", "").lower() in ("requester", "true")
        with self._asking_botocore():
            self._session = botocore.session.get_session()
            self._credentials = self._session.get_credentials()
        self._refuse_mfa()
        with self._asking_botocore():
            self._boto = self._boto_client(os.environ.get("AWS_REGION") or None)

    def _refuse_mfa(self) -> None:
        """botocore would ask for a code in every process, and a worker has no terminal."""
        if not self._credentials or self._credentials.method != "assume-role":
            return
        profiles = self._session.full_config["profiles"]
        profile = profiles[self._session.profile or "default"]
        while "role_arn" in profile:  # botocore has refused a chain that loops
            if "mfa_serial" in profile:
                raise AccessError(
                    "The AWS profile asks for an MFA code (mfa_serial), which a run's workers cannot do; run "
                    "`aws configure export-credentials --format env` (on Windows, `--format powershell`), "
                    "enter the lines that it prints, and repeat the command."
                )
            profile = profiles.get(profile.get("source_profile"), {})
            if "aws_access_key_id" in profile:  # a source's own keys come before its role
                return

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
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise self.refused(Refusal(status, error.response["Error"].get("Code", ""))) from None
        except NoConnectionError, HTTPClientError:
            raise OutageError(f"s3://{self._bucket} is out of reach; repeat the command.") from None
        except (BotoCoreError, ValueError, RuntimeError) as error:
            raise AccessError(
                f"The AWS settings cannot be used ({type(error).__name__}); {_settings_advice(error)}."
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
                    "conditional_put": "etag",
                    "request_payer": self._pays,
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

    def request[R](
        self,
        key: str,
        send: Callable[[S3Store], R],
        *,
        kind: Kind = "other",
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
                refusal = Refusal.of(error)
            # Raised out here, our errors do not carry obstore's with them.
            if refusal.passes:
                backoff.pause(str(refusal))
            elif refusal.status in (304, 412, 416):  # the last is a range of a file that has shrunk
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), location)
            elif refusal.status in (301, 307, 400) and self._has_moved(boto):
                continue  # at most once
            elif refusal.is_unsupported and kind == "conditional write":
                raise AccessError(NO_CONDITIONS.format(f"s3://{self._bucket}"))
            elif fault := refusal.own_fault(kind == "read"):
                number, reason = fault
                note = ", with no credentials" if number == errno.EACCES and not self._credentials else ""
                raise OSError(number, f"{os.strerror(number)}: {reason}{note}", location)
            else:
                raise self.refused(refusal)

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

    def refused(self, refusal: Refusal) -> OutageError:
        """The error for a refusal that concerns the whole bucket."""
        _connect.cache_clear()  # a worker that lives on then reads the user's new credentials
        bucket = f"s3://{self._bucket}"
        if refusal.passes:
            return OutageError(f"{bucket} is failing ({refusal}); repeat the command when it is back.")
        if refusal.code == "NoSuchBucket":
            return AccessError(f"There is no bucket {bucket}; check its name and AWS_ENDPOINT_URL.")
        return AccessError(f"{bucket} cannot be used ({refusal}); {refusal.advice or self._advice(refusal)}.")

    def _advice(self, refusal: Refusal) -> str:
        if not refusal.blames_credentials:
            return "check AWS_ENDPOINT_URL, AWS_REGION and the bucket's settings"
        advice = (
            "check the credentials and their rights" if self._credentials else "no credentials were found"
        )
        advice += " (AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY)"
        # Such a bucket refuses like any other, and a trial with the consent to pay would be billed.
        if refusal.status == 403 and not self._pays and not refusal.code.startswith(("Invalid", "Signature")):
            advice += "; for a requester-pays bucket, accept its charges with AWS_REQUEST_PAYER=requester"
        return advice

    def list_any_keys(self, prefix: str, after: str) -> Iterator[tuple[str, int, str]]:
        """Key, size and ETag, by botocore's slow listing, which takes any key."""
        pages = self._boto.get_paginator("list_objects_v2")
        payer = {"RequestPayer": "requester"} if self._pays else {}
        with self._asking_botocore():
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, StartAfter=after, **payer):
                yield from ((each["Key"], each["Size"], each["ETag"]) for each in page.get("Contents", ()))
