"""What is particular to S3: paging, odd keys, refusals, credentials and the lease."""

import itertools
import signal
import subprocess
import sys
import time
import traceback

import pytest

from ifsce import UsageError
from ifsce.storage.backends import lease
from ifsce.storage.backends.locations import absolute, open_folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.discovery import discover
from tests.buckets import KEY_ID, SECRET, TOKEN, Fault

pytestmark = pytest.mark.usefixtures("quick_retries")


def found(*inputs, out=None):
    return [entry.path for entry in discover(inputs, out).entries]


def in_turn(*faults):
    """These faults for the next requests, and then none."""
    left = iter(faults)
    return lambda request: next(left, None)


@pytest.fixture
def lab(s3):
    return open_folder("s3://lab")


def test_inputs_of_every_form(s3):
    for key in [
        "in/1.png",
        "in/[2].png",
        "in/a/3.jpg",
        "in/x.png/4.png",
        "in/out/masks/1.png.png",
        "inner/5.png",
    ]:
        s3.put(key, b"image")
    for console_folder in ("in/", "in/a/", "in/x.png/"):
        s3.put(console_folder, b"")
    listing = discover(["S3://lab/in/"], "s3://lab/in/out")
    assert [entry.path for entry in listing.entries] == ["1.png", "[2].png", "a/3.jpg", "x.png/4.png"]
    assert (listing.root.location, listing.passed_over) == ("s3://lab/in", 0)
    assert found("s3://lab/in/1.png") == found("s3://lab/in/?.png")[:1] == ["1.png"]
    assert found("s3://lab/in/[2].png") == ["[2].png"]
    assert found("s3://lab/in/x.png") == ["x.png/4.png"]
    assert found("s3://lab/**/*.jpg") == ["in/a/3.jpg"]
    assert found("s3://lab/in/a", "s3://lab/inner") == ["in/a/3.jpg", "inner/5.png"]
    assert len(found("s3://lab")) == 6


@pytest.mark.parametrize("odd", [[], ["b\n.png"]])  # with which botocore does the listing
def test_a_folder_marker_is_no_image_and_hides_none(s3, odd):
    for key in ("x.png/", "deep/y.png/", "both.png/", "empty.png"):
        s3.put(f"in/{key}", b"")
    for key in ("both.png", *odd):
        s3.put(f"in/{key}", b"image")
    sizes = {entry.path: entry.size for entry in discover(["s3://lab/in"], None).entries}
    assert sizes == {"both.png": 5, "empty.png": 0} | dict.fromkeys(odd, 5)
    many = open_folder("s3://lab/in").entries(["x.png", "both.png", "empty.png", *map(str, range(20))])
    assert [entry and entry.size for entry in many[:3]] == [None, 5, 0]
    assert found("s3://lab/in/x.png", "s3://lab/in/both.png") == ["both.png"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["s3://lab/none"], "s3://lab/none does not exist"),
        (["s3://lab/in/1.png", "s3://lab/in/2.png"], "s3://lab/in/2.png does not exist"),
        (["s3://lab/in/*.jpg"], "no images"),
        (["s3://other/in"], "no bucket s3://other"),
        (["s3://other/1.png"], "no bucket s3://other"),
        (["s3://lab/in", "."], "different drives or buckets"),
    ],
)
def test_wrong_inputs(s3, inputs, message):
    s3.put("in/1.png", b"image")
    with pytest.raises(UsageError, match=message):
        found(*inputs)


def test_many_keys_take_few_requests_though_a_page_fails(s3, lab):
    names = [f"{n % 700:03}/{n}.png" for n in range(1100)]
    for name in names:
        s3.put(f"in/{name}", b"image")
    pages = itertools.count()
    s3.fault = lambda request: Fault() if "continuation-token" in request.args and not next(pages) else None
    assert found("s3://lab/in") == found(*(f"s3://lab/in/{name}" for name in names)) == sorted(names)
    lab.remove(f"in/{name}" for name in names)
    assert s3.objects() == {}
    assert next(pages) > 1
    assert len(s3.requests) < 12


def test_a_key_that_obstore_cannot_take_fails_alone(s3):
    for key in ("in/1.png", "in/a//2.png", "in/b\n.png", "in/z.png"):
        s3.put(key, b"image")
    entries = discover(["s3://lab/in"], None).entries
    assert {entry.path: bool(entry.problem) for entry in entries} == {
        "1.png": False,
        "a//2.png": True,
        "b\n.png": True,
        "z.png": False,
    }
    assert entries[0] == open_folder("s3://lab/in").entry("1.png")


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(
    "fault",
    [
        (503, "SlowDown"),
        (500, ""),
        (0, ""),
        (409, "ConditionalRequestConflict"),
        (400, "RequestTimeout"),
        (400, "ThrottlingException"),
        (400, "KMS.ThrottlingException"),
    ],
)
def test_passing_faults_are_retried(s3, lab, fault, after):
    faults = itertools.cycle([Fault(*fault, after), None])
    s3.fault = lambda request: next(faults)
    lab.replace("a", b"1")
    assert lab.create("b", b"2") is not after
    lab.replace("c", iter([b"3"]))
    lab.remove(["a"])
    assert (lab.entry("a"), lab.entry("b").size, list(lab.chunks("c"))) == (None, 1, [b"3"])
    assert {entry.path: lab.read(entry.path) for entry in lab.walk()} == {"b": b"2", "c": b"3"}


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(503, "SlowDown"), r"s3://lab has been failing for 0.2 s \(SlowDown\)"),
        (Fault(0), "no answer"),
        (Fault(403, "InvalidAccessKeyId"), "InvalidAccessKeyId"),
        (Fault(400, "ExpiredToken"), "ExpiredToken"),
        (Fault(403, "AccessDenied"), "denied"),
    ],
)
def test_a_lasting_refusal_is_an_outage_that_quotes_no_credential(s3, lab, fault, message):
    s3.fault = lambda request: fault
    for use in (lambda: lab.read("a"), lambda: lab.entry("a"), lambda: list(lab.walk())):
        with pytest.raises(OutageError) as error:
            use()
        shown = "".join(traceback.format_exception(error.value))
        assert not any(secret in shown for secret in (KEY_ID, SECRET, TOKEN))
    error.match(message)


def test_a_name_that_the_server_cannot_hold_is_no_file(s3, lab):
    s3.fault = lambda request: Fault(400, "XMinioInvalidObjectName") if "long" in request.path else None
    assert lab.entry("long") is None
    with pytest.raises(OSError, match="Invalid argument"):
        lab.read("long")


def test_one_denied_object_is_no_outage(s3, lab):
    s3.fault = in_turn(Fault(403, "InvalidObjectState"))
    with pytest.raises(PermissionError, match="InvalidObjectState"):
        lab.read("archived.png")


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:secret@lab/in",
        "s3://id:sec/secret@lab/in",
        "s3://secret@lab",
        "s3://lab/in.png?X-Amz-Signature=secret",
        "s3://lab?secret",
        "s3:/id:secret@lab/in",
        "https://id:secret@127.0.0.1/in",
        "secret://",
    ],
)
def test_a_url_that_could_hold_a_secret_is_refused_unseen(url):
    with pytest.raises(UsageError) as error:
        absolute(url)
    assert "secret" not in str(error.value)


def without_keys(patch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        patch.delenv(name)


def test_a_profile_gives_keys_region_and_endpoint(s3, tmp_path, monkeypatch):
    without_keys(monkeypatch)
    (tmp_path / "aws-config").write_text(f"[profile p]\nregion = eu-west-2\nendpoint_url = {s3.endpoint}\n")
    (tmp_path / "aws-credentials").write_text("[p]\naws_access_key_id = OWN\naws_secret_access_key = x\n")
    monkeypatch.setenv("AWS_PROFILE", "p")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    folder = open_folder("s3://lab")
    assert folder._s3._boto.meta.endpoint_url == s3.endpoint  # before any request could go elsewhere
    folder.replace("a", b"1")
    assert "Credential=OWN/" in s3.requests[-1].headers["Authorization"]
    assert "/eu-west-2/s3/" in s3.requests[-1].headers["Authorization"]


def test_a_missing_profile_is_named_as_a_setting(s3, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "none")
    with pytest.raises(UsageError, match="ProfileNotFound"):
        open_folder("s3://lab").read("a")


def test_without_credentials_requests_are_anonymous(s3, monkeypatch):
    without_keys(monkeypatch)
    s3.put("in/1.png", b"image")
    assert found("s3://lab/in") == ["1.png"]
    assert not any("Authorization" in request.headers for request in s3.requests)
    s3.fault = lambda request: Fault(403, "AccessDenied")
    with pytest.raises(UsageError, match="no credentials were found"):
        found("s3://lab/in")


def test_a_bucket_in_another_region_is_followed(s3, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-west-2")
    here = (("x-amz-bucket-region", "eu-north-1"),)

    def redirect(request):
        if "/eu-north-1/" not in request.headers["Authorization"]:
            return Fault(301, "PermanentRedirect", headers=here)
        return Fault(200, headers=here) if request.method == "HEAD" else None

    s3.put("a", b"1")
    s3.fault = redirect
    assert open_folder("s3://lab").read("a") == b"1"


@pytest.mark.parametrize("new", [b"new", b"n", b""])
def test_a_file_that_changes_between_its_chunks_is_not_mixed(s3, lab, new):
    s3.put("a", b"old")
    s3.fault = lambda request: s3.put("a", new) if request.method == "GET" else None
    with pytest.raises(OSError, match="changed"):
        list(lab.chunks("a"))


@pytest.mark.usefixtures("short_lease")
def test_a_lease_outlives_its_term_and_lost_answers(s3, lab):
    faults = itertools.cycle([Fault(after=True), None, None])
    s3.fault = lambda request: next(faults)
    with lab.lock("lock", pytest.fail):
        seen = set()
        while len(seen) < 6:  # it is renewed four times a term
            seen.add(s3.objects()["lock"])
            time.sleep(0.05)
        lab.replace("a", b"1")
    assert s3.objects() == {"a": b"1", "lock": b""}


HOLDER = """
import sys
from ifsce.storage.backends import lease
from ifsce.storage.backends.locations import open_folder

lease.TERM = float(sys.argv[1])
out = open_folder("s3://lab/out")
with (out / "store").lock("lock", print):
    out.replace("table", b"first")
    print(flush=True)
    input()
    writes = {out.replace: ("table", b""), out.create: ("new", b""), out.fill: ("a", {"b": b""})}
    for write, arguments in (writes | {out.remove: (["table"],)}).items():
        try:
            write(*arguments)
        except OSError as error:
            print(error)
"""


@pytest.mark.usefixtures("short_lease")
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGSTOP])
def test_a_stopped_holder_loses_the_lease_and_writes_nothing_more(s3, stop):
    out, waited = open_folder("s3://lab/out"), []
    program = [sys.executable, "-c", HOLDER, str(lease.TERM)]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        try:
            holder.stdout.readline()
            holder.send_signal(stop)
            with (out / "store").lock("lock", lambda: waited.append(True)):
                out.replace("table", b"second")
                holder.send_signal(signal.SIGCONT)
                said, _ = holder.communicate("\n", timeout=60)
                assert out.is_locked("store/lock")
        finally:
            holder.kill()
    assert waited == [True]
    assert s3.objects("out/") == {"table": b"second", "store/lock": b""}
    assert said.count("Another run took") == (4 if stop == signal.SIGSTOP else 0)
