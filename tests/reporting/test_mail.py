"""Against a real SMTP server on loopback."""

import email
import email.policy
import socket
import ssl

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

import liftkit as lk
from tests.reporting.conftest import AWKWARD, COUNT, PAIRS, SALES
from tests.reporting.test_spec import command

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


class Inbox:
    def __init__(self):
        self.messages, self.logins = [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login)
        return AuthResult(success=login == (b"reports", b"hunter2"), handled=False)


@pytest.fixture
def serve(desk, monkeypatch):
    """Start a server, and give its inbox and the spec's table for it."""
    authority, started = trustme.CA(), []
    authority.cert_pem.write_to_path(desk.folder / "ca.pem")
    monkeypatch.setenv("LIFTKIT_SMTP_USER", "reports")
    monkeypatch.setenv("LIFTKIT_SMTP_PASSWORD", "hunter2")

    def start(tls="starttls", name="127.0.0.1"):
        context, inbox = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Inbox()
        authority.issue_cert(name).configure_cert(context)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        security = {"starttls": {"tls_context": context}, "implicit": {"ssl_context": context}, None: {}}[tls]
        started.append(
            Controller(inbox, "127.0.0.1", port, authenticator=inbox.authenticate, auth_require_tls=False, **security)
        )
        started[-1].start()
        table = f'[mail]\nhost = "127.0.0.1"\nport = {port}\ntls = "{tls or "starttls"}"\nca_file = "ca.pem"\n'
        return inbox, table + 'from = "liftkit@example.com"\nto = ["buyer@example.com"]\n'

    yield start
    for server in started:
        server.stop()


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_the_last_period_of_a_backfill_arrives_whole(desk, serve, tls):
    inbox, mail = serve(tls)
    report = desk.write(SALES, PAIRS, mail).run("2025-03-10..2025-03-19")
    (message,) = inbox.messages
    assert message["Subject"] == f"Weekly, 10 to 16 March 2025: {report.findings[0]}" and inbox.logins
    assert message.get_body("plain").get_content().splitlines() == report.summary.splitlines()
    attached = {each.get_filename(): each.get_payload(decode=True) for each in message.iter_attachments()}
    assert attached == {name: (report.path / name).read_bytes() for name in ("report.html", "report.xlsx")}
    assert not any(b"hunter2" in content for content in desk.files().values())


def test_a_subject_stays_text(desk, serve):
    inbox, mail = serve()
    desk.write(SALES, COUNT, mail + 'subject = "{item}"')
    texts = [*AWKWARD, "=?utf-8?q?a=0ABcc:_c?=", "우유 " * 40 + "끝", "a\r\nBcc: thief@example.com"]
    for text in texts:
        desk.run(parameters={"item": text})
    assert [each["Subject"] for each in inbox.messages] == [*texts[:-1], "a Bcc: thief@example.com"]
    assert not any("Bcc" in each for each in inbox.messages)


@pytest.mark.parametrize("fault", ["unknown authority", "another name", "no TLS"])
def test_nothing_is_sent_without_verified_tls_and_the_report_is_kept(desk, serve, fault):
    inbox, mail = serve(
        None if fault == "no TLS" else "starttls", "example.com" if fault == "another name" else "127.0.0.1"
    )
    desk.write(SALES, COUNT, mail.replace('ca_file = "ca.pem"\n', "") if fault == "unknown authority" else mail)
    result = command("report", desk.spec, "--as-of", "2025-03-19", "--out", desk.out, status=4)
    assert "The report is in" in result.stderr and (desk.out / "2025-03-10/report.html").exists()
    assert not inbox.messages and not inbox.logins


def test_a_wrong_password_and_a_refused_address(desk, serve, monkeypatch):
    inbox, mail = serve()
    with pytest.raises(lk.DataError, match=r"refused mail for 'nobody@example\.com'"):
        desk.write(SALES, COUNT, mail.replace('["buyer', '["nobody@example.com", "buyer')).run()
    monkeypatch.setenv("LIFTKIT_SMTP_PASSWORD", "hunter3")
    with pytest.raises(lk.DataError, match="535") as caught:
        desk.run()
    assert "hunter3" not in str(caught.value) and len(inbox.messages) == 1


def test_when_to_send(desk, serve):
    inbox, mail = serve()
    desk.write(SALES, COUNT, mail).run(send=False)
    desk.write(SALES, COUNT, mail + 'when = "alerts"').run()
    assert not inbox.messages
