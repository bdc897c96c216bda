"""What an S3 server's refusal means: whether it passes, whether it concerns one object, and what to do.

A server's error page can quote keys and tokens, so only its code is passed on.
"""

import errno
import re
from typing import NamedTuple

from obstore.exceptions import PreconditionError

# 409 is S3's answer to conditional writes that cross; obstore reports it as "already exists".
_PASSING_STATUSES = {0, 408, 409, 429, *range(500, 600)} - {501, 507}
# These may come with status 400, and with the prefix `KMS.` from the service that holds an object's key.
_PASSING_CODES = re.compile(
    "Throttl|SlowDown|TooManyRequests|LimitExceeded|Timeout|Internal|IncompleteBody|BadDigest|PriorRequest"
)
_CREDENTIAL_CODES = re.compile("Token|Authorization|Signature|AccessKey")
_OWN_FAULTS = {
    (404, ""): errno.ENOENT,
    (404, "NoSuchKey"): errno.ENOENT,
    (403, ""): errno.EACCES,
    (403, "AccessDenied"): errno.EACCES,
    (403, "InvalidObjectState"): errno.EACCES,
    (400, "KeyTooLongError"): errno.ENAMETOOLONG,
    (400, "XMinioInvalidObjectName"): errno.EINVAL,
}
_OBJECT_HINTS = {
    "InvalidObjectState": "it is archived",
    "InvalidRequest": "it may be encrypted with a customer's key",
    "KMS": "its KMS key cannot be used",
}
_ADVICE = {
    "KMS": "check that its KMS key is enabled, and that you may use it",
    "RequestTimeTooSkewed": "set this computer's clock",
    "AuthorizationHeaderMalformed": "check AWS_REGION and the credentials",
    "UntrustedCertificate": "name its certificate authority in AWS_CA_BUNDLE",
}
NO_CONDITIONS = (
    "The server of {} does not obey conditional writes, without which runs could damage each other's "
    "results; upgrade it, or choose another output folder."
)


class Refusal(NamedTuple):
    status: int  # 0 if there was no answer
    code: str = ""  # an answer to HEAD has none

    @classmethod
    def of(cls, error: Exception) -> Refusal:
        # obstore has no field for either, and gives every failed listing one type.
        text = str(error)
        if isinstance(error, PreconditionError):
            return cls(412)
        if "Received redirect without LOCATION" in text:
            return cls(301)
        if "InvalidCertificate" in text:
            return cls(495, "UntrustedCertificate")
        if code := re.search(r"DeleteObjects request failed .*\(code: (\w+)\)", text):
            return cls(403, code[1])
        status = re.search(r"non-2xx status code: (\d{3})", text)
        code = re.search(r"<Code>([\w.]+)</Code>", text)
        return cls(int(status[1]) if status else 0, code[1] if code else "")

    def __str__(self) -> str:
        return self.code or (f"HTTP status {self.status}" if self.status else "no answer")

    @property
    def passes(self) -> bool:
        return self.status in _PASSING_STATUSES or bool(_PASSING_CODES.search(self.code))

    @property
    def is_unsupported(self) -> bool:
        return self.status == 501 or self.code == "NotImplemented"

    @property
    def blames_credentials(self) -> bool:
        return self.status in (401, 403) or bool(_CREDENTIAL_CODES.search(self.code))

    @property
    def advice(self) -> str | None:
        return _ADVICE.get(self.code.partition(".")[0])

    def own_fault(self, is_read: bool) -> tuple[int, str] | None:
        """The errno and the reason, if this may concern one key alone."""
        number = errno.ENOSPC if self.status == 507 else _OWN_FAULTS.get(self)
        if not number and is_read and self.status == 400 and not self.blames_credentials:
            number = errno.EACCES
        hint = _OBJECT_HINTS.get(self.code.partition(".")[0])
        return (number, f"{self} ({hint})" if hint else str(self)) if number else None
