import gzip
import json
import subprocess

import pytest
from openapi_spec_validator import validate

from bayesd.cli.sample_mail import campaign
from bayesd.service.service import Service
from bayesd.store.files import make_token
from bayesd.web.app import make_app
from tests.support.api import DESCRIPTION
from tests.support.mail import message, open_engine, samples
from tests.support.programs import program

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MBOX_ENTRY = b"From office@example.org Mon Jan  5 10:00:00 2026\n" + message()


def test_the_description_is_valid_and_has_exactly_the_real_routes(api, tmp_path):
    validate(api.get("/api/openapi.json"))
    service = Service(open_engine(tmp_path))
    make_token(tmp_path)
    routes = {(route.resource.canonical, route.method.lower()) for route in make_app(service).router.routes()}
    real = {(path, method) for path, method in routes if method != "head" and path not in ("/", "/static/{name}")}
    assert real == {(path, method) for path, methods in DESCRIPTION["paths"].items() for method in methods}


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_score_is_the_commands_however_the_message_is_sent(api, label):
    raw = samples(label, 1, seed=7)[0]
    expected = json.loads(api.daemon.run("score", "-", "--json", stdin=raw, code=None).stdout)
    curl = [program("curl"), "-sf", "--noproxy", "*", "--oauth2-bearer", api.daemon.token, "--data-binary", "@-"]
    by_curl = subprocess.run([*curl, api.daemon.url("/api/score")], input=raw, capture_output=True, check=True)
    answers = [
        json.loads(by_curl.stdout),
        api.post("/api/score", {"message": raw.decode()}),
        api.post("/api/score", iter([raw[:100], raw[100:]])),
        api.post("/api/score", id=api.deliver(raw)[0]["id"]),
    ]
    for answer in answers:
        assert (answer["verdict"], answer["probability"]) == (label, pytest.approx(expected["probability"], abs=1e-4))


def test_a_question_leaves_no_receipt(api):
    api.post("/api/score", message("Only asking"))
    api.deliver(message("Only passing"))
    assert [each["subject"] for each in api.listed("/api/receipts", search="Only")] == ["Only passing"]


def test_evidence_lies_in_the_extract_and_adds_up(api):
    answer = api.post("/api/explain", samples("spam", 1, seed=8)[0].replace(b"Subject: ", "Subject: 🎁 ".encode()))
    assert answer["evidence"]
    for piece in answer["evidence"]:
        assert answer["extract"][piece["field"]][piece["start"] : piece["end"]] == piece["text"]
    assert sum(part["weight"] for part in answer["evidence"] + answer["rest"]) == pytest.approx(answer["log_odds"])


def test_a_label_is_set_repeated_moved_and_forgotten(api):
    raw, user = samples("ham", 1, seed=9)[0], "Setter+tag@example.com"
    first = api.post("/api/learn", raw, label="spam", user=user)
    assert (first["outcome"], first["before"]["verdict"], first["after"]["verdict"]) == ("learned", "ham", "spam")
    assert api.post("/api/score", raw, user="setter@example.com")["verdict"] == "spam"
    assert api.post("/api/score", raw, user="other@example.com")["verdict"] == "ham"
    assert api.post("/api/learn", {"message": raw.decode(), "label": "spam", "user": user})["outcome"] == "unchanged"
    assert api.post("/api/learn", raw, label="ham", user=user)["outcome"] == "moved"
    assert api.post("/api/forget", raw, user=user)["outcome"] == "forgotten"
    assert [(each["label"], each["route"]) for each in api.listed("/api/lessons", user=user)] == [
        (None, "api"),
        ("ham", "api"),
        ("spam", "api"),
    ]


def test_a_change_of_mind_is_no_further_miss(api):
    (receipt,) = api.deliver(samples("ham", 1, seed=11)[0])
    before = api.daemon.metric("bayesd_reported_errors_total")
    for label in ("spam", "ham", "spam"):
        api.post("/api/learn", id=receipt["id"], label=label, user="inbox@example.com")
    assert api.daemon.metric("bayesd_reported_errors_total") == before + 1


def test_an_mbox_line_before_one_message_makes_no_difference(api):
    assert api.post("/api/learn", MBOX_ENTRY, label="ham", user="mbox@example.com")["outcome"] == "learned"
    assert api.post("/api/learn", message(), label="ham", user="mbox@example.com")["outcome"] == "unchanged"


def test_an_id_teaches_only_in_a_recipients_name(api):
    (receipt,) = api.deliver(message("By id"), to=["owner@example.com"])
    assert api.request("POST", "/api/learn", id=receipt["id"], label="spam", user="stranger@example.com").status == 400
    assert api.post("/api/learn", {"id": receipt["id"], "label": "spam", "user": "owner@example.com"})
    assert [each["user"] for each in api.get(f"/api/receipts/{receipt['id']}")["labels"]] == ["owner@example.com"]


@pytest.mark.parametrize(
    ("folders", "label"),
    [
        ({"from": "INBOX", "to": "Junk"}, "spam"),
        ({"to": "Junk"}, "spam"),
        ({"from": "", "to": "Junk"}, "spam"),
        ({"from": "Junk", "to": "Archive"}, "ham"),
        ({"from": "Junk", "to": "Trash"}, None),
        ({"from": "INBOX", "to": "Archive"}, None),
    ],
)
def test_a_move_teaches_what_its_folders_mean(api, folders, label):
    subject = f"Moved {folders}"
    answer = api.post("/api/move", message(subject), user="mover@example.com", **folders)
    assert (answer["outcome"], answer["label"]) == ("learned" if label else "ignored", label)
    taught = [each["label"] for each in api.listed("/api/lessons", route="imap") if each["subject"] == subject]
    assert taught == [label] * bool(label)


@pytest.mark.parametrize(
    ("target", "body", "headers", "status", "cause"),
    [
        ("/api/learn?label=spam", b"", {}, 400, "empty"),
        ("/api/learn?label=spam", b" \r\n", {}, 400, "empty"),
        ("/api/learn", message(), {}, 400, "missing required parameter `label`"),
        ("/api/learn?label=junk", message(), {}, 400, "`label` cannot be 'junk'"),
        ("/api/learn?label=spam&label=ham", message(), {}, 400, "twice"),
        ("/api/learn?label=spam&user=", message(), {}, 400, "`user` is empty"),
        ("/api/learn?label=spam&user=a%0Ab", message(), {}, 400, "not a user"),
        ("/api/learn?label=spam&usr=a", message(), {}, 400, "unknown parameter `usr`"),
        ("/api/learn?label=spam&id=" + "0" * 48, b"", {}, 400, "that id"),
        ("/api/learn?label=spam", b'{"message": "x"}', {}, 400, "application/json"),
        ("/api/learn?label=spam", b'{"message": "x", "label": "ham"}', JSON, 400, "both"),
        ("/api/learn?label=spam", b'{"message": ', JSON, 400, "not a JSON object"),
        ("/api/learn?label=spam", b'{"message": "\xff"}', JSON, 400, "not a JSON object"),
        ("/api/learn?label=spam", b'{"message": 5}', JSON, 400, "not a JSON object"),
        ("/api/learn?label=spam", b'{"message": ' + b"[" * 100_000, JSON, 400, "not a JSON object"),
        ("/api/learn?label=spam", message(), {"Content-Encoding": "gzip"}, 415, "compressed"),
        ("/api/learn?label=spam", message(), {"Content-Type": "multipart/form-data; boundary=x"}, 415, "form"),
        ("/api/learn?label=spam", b"id=0&user=desk@example.com", FORM, 415, "parameters in the query"),
        ("/api/score", b"message.eml", FORM, 415, "@FILE"),
        ("/api/learn?label=spam", gzip.compress(message(), mtime=0), FORM, 415, "compressed"),
        ("/api/learn?label=spam", message().decode().encode("utf-16"), {}, 415, "UTF-16"),
        ("/api/learn?label=spam", MBOX_ENTRY * 2, {}, 400, "several messages"),
        ("/api/move?from=Junk", message(), {}, 400, "`to`"),
        ("/api/score?id=nonsense", b"", {}, 400, "no such message"),
        ("/api/undo", b'{"lessons": ["x"]}', JSON, 400, "lessons"),
        ("/api/status", b"", {}, 405, "GET"),
        ("/api/nothing", b"", {}, 404, "not found"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_why_and_changes_nothing(api, target, body, headers, status, cause):
    before = api.get("/api/status")["lessons"]
    answer = api.request("POST", target, body, headers)
    assert answer.status == status
    assert cause in answer.body["error"]
    assert api.get("/api/status")["lessons"] == before


def test_a_report_reveals_delivered_near_copies_and_can_be_undone(api):
    first, second, third = campaign("directory", 3)
    user = "reporter@example.com"
    for raw in (first, second, third):  # so that they are delivered, and others go on wanting them
        api.post("/api/learn", raw, label="ham")
    (reported,) = api.deliver(first, to=[user])
    (shared,) = api.deliver(second, to=[user, "colleague@example.com"])
    elsewhere, _ = api.deliver(third, message("Unrelated"), to=["colleague@example.com"])

    def copies():
        return {each["id"]: each["spam_for"] for each in api.post("/api/near-copies", id=reported["id"])["items"]}

    api.post("/api/learn", id=reported["id"], label="spam", user=user)
    assert copies() == {shared["id"]: [user], elsewhere["id"]: []}
    stamps = [each["stamp"] for each in api.listed("/api/lessons", user=user)]
    assert api.post("/api/explain", lesson=stamps[0])["extract"]["subject"] == reported["subject"]
    assert api.post("/api/undo", {"lessons": stamps}) == {"undone": 1}
    assert api.post("/api/undo", {"lessons": stamps}) == {"undone": 0}
    assert copies() == {shared["id"]: [], elsewhere["id"]: []}


def test_search_takes_an_id_as_the_header_shows_it(api):
    (receipt,) = api.deliver(message("Sought"))
    for text in (receipt["id"].upper(), f"X-Bayesd: ham; probability=0.0001; id={receipt['id']}"):
        assert api.listed("/api/receipts", search=text) == [receipt]
    assert api.request("GET", "/api/receipts/" + "0" * 48).status == 404


def test_history_comes_in_pages_without_gaps(api):
    stamps = [each["stamp"] for each in api.listed("/api/lessons")]
    assert stamps == sorted(set(stamps), reverse=True)
    assert len(stamps) == api.get("/api/status")["lessons"] > 100
