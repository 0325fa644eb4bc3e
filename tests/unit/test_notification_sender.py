"""The real Apprise, in the real worker, against receivers on loopback."""

import asyncio
import json
import subprocess
import sys
from urllib.parse import unquote_plus

import pytest

from provisioner.notify.protocol import Question
from provisioner.notify.sender import Sender
from provisioner.sandbox.services import free_ports
from tests.support import diverted_worker
from tests.support.certificates import Certificate
from tests.support.proxies import Proxy
from tests.support.receivers import Inbox, MailServer
from tests.support.web import Web

SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
DISCORD = f"discord://{'1' * 24}/{'t' * 64}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"


def message(url, text="boom", **fields):
    return Question(url, "Bundle shop failed", (f"Cause: {text}",), True, **fields)


def with_sender(work, **options):
    async def run():
        sender = Sender(**options)
        try:
            return await work(sender)
        finally:
            await sender.close()

    return asyncio.run(run())


def problems(*urls, text="boom", **options):
    async def send_all(sender):
        return [(await sender.send(message(url, text))).problem for url in urls]

    return with_sender(send_all, **options)


@pytest.fixture
def diverted(web):
    """The program of a worker whose every request comes here, and the bodies of those requests."""
    bodies = []
    answer = {"ok": True, "access_token": "t", "user_id": "@u:h", "room_id": "!r:h", "joined_rooms": ["!r:h"]}

    def receive(request):
        bodies.append(request.rfile.read(int(request.headers["Content-Length"] or 0)).decode())
        body = b"ok" if request.headers["X-Meant-For"] == "hooks.slack.com" else json.dumps(answer).encode()
        request.reply(500 if '"broken"' in bodies[-1] else 200, body)

    handler = web._server.RequestHandlerClass
    handler.do_PUT = handler.do_POST
    return (sys.executable, "-P", diverted_worker.__file__, web.serve("/all", receive)), bodies


def test_a_charts_text_adds_no_markup_link_or_mention_in_any_service(diverted):
    program, bodies = diverted
    text = "boom <!channel> <@U1> <at>Al</at> @everyone <b>x</b> **bold** `code` [x](https://evil.com/a) evil.com"
    with MailServer() as mail:
        services = [
            *(SLACK, f"{SLACK}?blocks=yes", f"{SLACK}?format=markdown", DISCORD, f"{DISCORD}?format=markdown"),
            *(TELEGRAM, f"{TELEGRAM}?format=markdown", "workflow://127.0.0.1:443/abc/def", "mmost://127.0.0.1/token"),
            *("matrix://u:p@127.0.0.1/!r:h", "matrix://u:p@127.0.0.1/!r:h?format=markdown", "gchat://w/k/t"),
            *("rocket://web/token@127.0.0.1", f"zulip://bot@org/{'a' * 32}", "ntfy://127.0.0.1/topic"),
            *(f"mailto://127.0.0.1:{mail.port}?from=a@b.test&to=c@b.test&format={form}" for form in ("text", "html")),
        ]
        assert problems(*services, text=text, program=program) == [""] * len(services)
    sent = [
        json.dumps(json.loads(body)) if body[:1] == "{" else unquote_plus(body) for body in bodies if "boom" in body
    ]
    sent += [letter.get_body().get_content() for letter in mail.mails]
    assert len(sent) == len(services)
    for body in sent:
        marks = ("<!", "<@", "<at>", "@everyone", "<b>x", "**", "`", "](", "evil.com", "https://evil", '"mention"')
        assert [mark for mark in marks if mark in body.replace("\\", "")] == [], body


def test_no_plugin_can_use_a_file_a_program_or_a_local_socket(diverted, tmp_path):
    (file := tmp_path / "file").write_text("private")
    found = problems(*(f"later://{deed}{file}" for deed in diverted_worker.DEEDS), program=diverted[0])
    assert found[0] == "" and all(problem.endswith("which a URL may not do") for problem in found[1:]), found
    assert list(tmp_path.iterdir()) == [file]


def test_urls_that_name_a_file_or_a_local_service_are_refused_before_anything_is_sent(diverted, tmp_path, web):
    (file := tmp_path / "file").write_text("{}")
    with_files = [
        *(f"{url}?template={file}" for url in (DISCORD, TELEGRAM, "workflow://127.0.0.1:443/abc/def")),
        f"{SLACK}?blocks=yes&template=file://{tmp_path}/missing",
        f"workflow://127.0.0.1:443/abc/def?template={web.url}/all",
        f"mailto://127.0.0.1:1?from=a@b.test&to=c@b.test&pgppub={file}",
    ]
    local = [f"{scheme}://" for scheme in ("syslog", "dbus", "gnome", "macosx", "windows", "file")]

    async def check_all(sender):
        return [await sender.check(url) for url in with_files + local]

    found = with_sender(check_all, program=diverted[0])
    assert found[: len(with_files)] == ["it would use a file, which a URL may not do"] * len(with_files)
    assert all("local service" in problem for problem in found[len(with_files) :]), found
    assert diverted[1] == []


def test_a_retry_leaves_out_the_channels_that_have_the_message(diverted):
    program, bodies = diverted

    async def twice(sender):
        first = await sender.send(message(url := "mmost://127.0.0.1/token?channels=good,broken"))
        return first, await sender.send(message(url, reached=first.reached))

    assert all("500" in answer.problem for answer in with_sender(twice, program=program))
    assert sorted(json.loads(body)["channel"] for body in bodies) == ["broken", "broken", "good"]


def test_each_fault_is_explained_without_the_url(web):
    [closed] = free_ports(1)
    expected = {
        f"json://127.0.0.1:{closed}/hunter2": "refused the connection",
        f"mailto://127.0.0.1:{closed}?from=hunter2@b.test&to=c@b.test": "refused the connection",
        Inbox(web, "/hunter2", 403).url: "403 Forbidden; check the URL",
        Inbox(web, "/hunter2/slow", None).url + "?rto=0.1": "did not answer",
        Inbox(web, "/hunter2/plain").url.replace("json", "jsons"): "TLS",
        f"{web.url}/hunter2": "json://",
        "hunter2": "not a URL",
        "hunter2://x": "scheme is unknown",
        "json://[hunter2": "Apprise cannot use it",
    }
    for problem, cause in zip(problems(*expected), expected.values(), strict=True):
        assert cause in problem and "hunter2" not in problem


def test_a_hanging_receiver_holds_up_neither_another_nor_the_end(web):
    hanging, sound = Inbox(web, "/hanging", None), Inbox(web, "/sound")

    async def send_both(sender):
        stuck = [asyncio.create_task(sender.send(message(hanging.url + "?rto=600"))) for _ in range(50)]
        while not hanging.tries:
            await asyncio.sleep(0.05)
        return await sender.send(message(sound.url)), any(task.done() for task in stuck)

    answer, has_given_up = with_sender(send_both)
    assert (answer.problem, has_given_up, len(hanging.tries), len(sound.taken)) == ("", False, 1, 1)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_the_proxy_variables_and_the_ca_file_count(scheme, tmp_path, monkeypatch):
    authority = Certificate("ca")
    (tmp_path / "ca.pem").write_bytes(authority.pem)
    serving = authority.issue("hook", "hook.test").serving(tmp_path)
    with Web(serving) as web, Proxy(scheme, login="me:secret") as proxy:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:secret@"))
        monkeypatch.setenv("NO_PROXY", "other.test")
        direct = (inbox := Inbox(web, "/hook")).url
        found = problems(direct.replace("127.0.0.1", "hook.test"), direct, f"{direct}?verify=no")
    assert found[0] == found[2] == "" and "certificate is not trusted" in found[1]
    assert len(inbox.taken) == 2 and len(proxy.asked) == 1


def test_nothing_is_sent_without_the_lease(web):
    assert "Lease" in problems((inbox := Inbox(web, "/hook")).url, may_send=lambda: False)[0]
    assert inbox.tries == []


def test_a_worker_that_dies_is_reported():
    assert "ended" in problems("json://127.0.0.1:1", program=(sys.executable, "-c", "pass"))[0]


def test_the_controller_does_not_import_apprise():
    code = "import sys, provisioner.controller.main, provisioner.cli.main; print('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
