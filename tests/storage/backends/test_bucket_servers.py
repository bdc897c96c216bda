"""Servers and accounts that differ from the plain case: conditions, encrypted objects, payers and log-ins."""

import time

import botocore.credentials
import pytest

from ifsce import UsageError
from ifsce.cli.main import main
from ifsce.storage.backends import lease
from ifsce.storage.backends.disk import Disk
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.backends.outages import OutageError
from tests.buckets import Fault, only_bare_etags
from tests.scenes import collection
from tests.storage.upkeep import published, run

pytestmark = pytest.mark.usefixtures("quick_retries")
OUT = "s3://lab/out"


def ignoring(header, when=lambda value: True):
    def fault(request):
        if when(request.environ.get(header, "")):
            request.environ.pop(header, None)

    return fault


def refusing(header, fault):
    return lambda request: fault if header in request.headers else None


def test_runs_on_a_server_that_matches_only_bare_etags(s3, tmp_path):
    photos = collection(tmp_path / "photos", 2)
    s3.fault = only_bare_etags
    for _ in range(2):  # the second takes a lock that exists
        run(s3.upload(photos, "in"), OUT)
        assert s3.objects("out/store.zarr/runs/lock") == {"": b""}
    assert s3.published() == published(Disk(run(photos, tmp_path / "local").out))
    assert b"".join(open_folder("s3://lab/in").chunks("000.png")) == (photos / "000.png").read_bytes()


@pytest.mark.parametrize(
    "server",
    [
        only_bare_etags,
        ignoring("HTTP_IF_MATCH", lambda etag: '"' in etag),
        ignoring("HTTP_IF_MATCH", lambda etag: '"' not in etag),
    ],
)
def test_the_form_that_a_server_obeys_keeps_a_rival_safe(s3, monkeypatch, server):
    s3.fault, lab = server, open_folder("s3://lab")
    with lab.lock("lock", pytest.fail):
        monkeypatch.setattr(lease.Lease, "_is_fresh", lambda self: False)
        s3.put("lock", b"rival")
        with pytest.raises(OutageError, match="Another run took"):
            lab.replace("a", b"1")
    assert s3.objects() == {"lock": b"rival"}


@pytest.mark.parametrize(
    "server",
    [
        ignoring("HTTP_IF_NONE_MATCH"),
        ignoring("HTTP_IF_MATCH"),
        refusing("If-Match", Fault(412, "PreconditionFailed")),
        refusing("If-Match", Fault(501, "NotImplemented")),
        refusing("If-None-Match", Fault(412, "PreconditionFailed")),
        refusing("If-None-Match", Fault(501, "NotImplemented")),
        refusing("If-None-Match", Fault(400, "NotImplemented")),
    ],
)
def test_a_server_without_conditional_writes_is_refused_as_out(s3, photos, capsys, server):
    s3.fault = server
    assert main(["run", str(photos), "--out", OUT, "-k", "3", "--workers", "0", "--quiet"]) == 2
    assert "does not obey conditional writes" in capsys.readouterr().err
    assert not [key for key in s3.objects() if "lock" in key or "masks" in key]
    assert len(s3.requests) < 40


@pytest.mark.usefixtures("impatient")
def test_a_free_lock_that_cannot_be_taken_ends_the_wait(s3):
    s3.fault = lambda request: (
        Fault(412, "PreconditionFailed") if (request.method, request.path) == ("PUT", "/lab/lock") else None
    )
    with (
        pytest.raises(OutageError, match="condition holds"),
        open_folder("s3://lab").lock("lock", pytest.fail),
    ):
        pass
    assert len(s3.requests) < 40


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("answer", "message"),
    [(lambda: Fault(412, "PreconditionFailed"), "condition holds"), (lambda: time.sleep(0.2), "too slow")],
)
def test_a_lease_that_cannot_be_renewed_stops_the_writes(s3, monkeypatch, answer, message):
    monkeypatch.setattr(lease, "TERM", 0.2)
    lab = open_folder("s3://lab")
    with lab.lock("lock", pytest.fail):
        s3.fault = lambda request: answer() if request.method == "PUT" else None
        time.sleep(lease.TERM)
        with pytest.raises(OutageError, match=message):
            lab.replace("a", b"1")
    assert "a" not in s3.objects()


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("code", "hint"),
    [("InvalidRequest", "customer's key"), ("KMS.DisabledException", "KMS key"), ("Unheard", "Unheard")],
)
def test_an_object_that_answers_400_fails_alone_until_it_is_mended(s3, tmp_path, code, hint, named):
    folder = s3.upload(collection(tmp_path / "photos", 2), "in")
    inputs = [f"{folder}/00{number}.png" for number in range(2)] if named else folder
    s3.fault = lambda request: Fault(400, code) if request.path == "/lab/in/001.png" else None
    failures = run(inputs, tmp_path / "out").failures
    assert list(failures) == ["001.png"]
    assert hint in failures["001.png"]
    assert (tmp_path / "out/masks/000.png.png").exists()
    s3.fault = lambda request: None
    assert not run(inputs, tmp_path / "out").failures


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (Fault(400, "KMS.DisabledException"), "KMS key is enabled"),
        (Fault(403, "RequestTimeTooSkewed"), "clock"),
        (Fault(400, "ExpiredToken"), "check the credentials"),
        (Fault(400, "Unheard"), "bucket's settings"),
    ],
)
def test_a_refusal_of_everything_stops_with_its_own_advice(s3, fault, advice):
    s3.fault, lab = lambda request: fault, open_folder("s3://lab")
    for use in (lambda: lab.read("a"), lambda: lab.entry("a"), lambda: lab.replace("a", b"")):
        with pytest.raises(OutageError, match=advice):
            use()


@pytest.mark.parametrize("consent", ["requester", "true"])
def test_a_requester_pays_only_after_consent(s3, monkeypatch, consent):
    def pays(request):
        return request.headers.get("x-amz-request-payer") == "requester"

    s3.put("b\n", b"listed by botocore")
    s3.fault = lambda request: None if pays(request) else Fault(403, "AccessDenied")
    with pytest.raises(UsageError, match="AWS_REQUEST_PAYER=requester"):
        open_folder("s3://lab").read("a")
    assert not any(map(pays, s3.requests))
    monkeypatch.setenv("AWS_REQUEST_PAYER", consent)
    lab = open_folder("s3://lab")
    with lab.lock("lock", pytest.fail):
        lab.replace("a", b"1")
    assert (lab.read("a"), {entry.path for entry in lab.walk()}) == (b"1", {"a", "b\n", "lock"})


KEYS = "aws_access_key_id = OWN\naws_secret_access_key = x\n"
ROLE = "role_arn = arn:aws:iam::123456789012:role/r\n"
MFA = "mfa_serial = arn:aws:iam::123456789012:mfa/m\n"


@pytest.fixture
def profile(s3, tmp_path, monkeypatch):
    def use(text):
        (tmp_path / "aws-config").write_text(f"[profile keys]\n{KEYS}[profile p]\n{text}")
        monkeypatch.setenv("AWS_PROFILE", "p")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            monkeypatch.delenv(name)

    return use


@pytest.mark.parametrize("chain", ["", f"{ROLE}source_profile = q\n[profile q]\n"])
def test_a_profile_with_mfa_stops_at_once_and_exported_keys_serve(
    s3, profile, out, monkeypatch, capsys, chain
):
    profile(f"{chain}{ROLE}{MFA}source_profile = keys\n")
    assert main(["run", "s3://lab/in", "--out", str(out)]) == 2
    assert "aws configure export-credentials" in capsys.readouterr().err
    assert not s3.requests
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "EXPORTED")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "x")
    assert open_folder("s3://lab").create("a", b"1")


def test_an_mfa_serial_without_a_role_asks_for_no_code(profile):
    profile(KEYS + MFA)
    assert open_folder("s3://lab").create("a", b"1")


def test_a_profile_from_aws_login_names_the_missing_package(profile, monkeypatch):
    monkeypatch.setattr(botocore.credentials, "EC", None)  # as without awscrt
    profile("login_session = arn:aws:iam::123456789012:user/u\n")
    with pytest.raises(UsageError, match=r'pip install "botocore\[crt\]"'):
        open_folder("s3://lab").read("a")
