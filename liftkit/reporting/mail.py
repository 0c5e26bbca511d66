"""Sending a report by e-mail over SMTP, always with verified TLS."""

import os
import smtplib
import ssl
from email.header import Header
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from email.utils import formatdate, make_msgid
from pathlib import Path

from liftkit.errors import DataError
from liftkit.phrases import listed, printable
from liftkit.reporting.config.schema import MailSpec
from liftkit.reporting.render.files import PAGE, SUMMARY, WORKBOOK

_TIMEOUT_SECONDS = 60
_LONGEST_SUBJECT = 250
_XLSX = "vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def credentials() -> tuple[str, str] | None:
    user, password = (os.environ.get(f"LIFTKIT_SMTP_{name}", "") for name in ("USER", "PASSWORD"))
    if bool(user) != bool(password) or not (user + password).isascii():
        raise DataError("Set both LIFTKIT_SMTP_USER and LIFTKIT_SMTP_PASSWORD, in ASCII, or neither.")
    return (user, password) if user else None


def build_message(mail: MailSpec, subject: str, folder: Path) -> bytes:
    message, subject = MIMEMultipart(), printable(" ".join(subject.split()))
    subject = subject if len(subject) <= _LONGEST_SUBJECT else subject[: _LONGEST_SUBJECT - 3] + "..."
    # An ASCII subject that holds "=?" is encoded too, or a mail client would decode the user's text.
    is_plain = subject.isascii() and "=?" not in subject
    message["Subject"] = subject if is_plain else Header(subject, "utf-8").encode(maxlinelen=0)
    message["From"], message["To"] = mail.sender, ", ".join(mail.to)
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=mail.sender.partition("@")[2])
    message.attach(MIMEText((folder / SUMMARY).read_text(encoding="utf-8"), "plain", "utf-8"))
    for name, part in (
        (PAGE, MIMEText((folder / PAGE).read_text(encoding="utf-8"), "html", "utf-8")),
        (WORKBOOK, MIMEApplication((folder / WORKBOOK).read_bytes(), _XLSX)),
    ):
        part.add_header("Content-Disposition", "attachment", filename=name)
        message.attach(part)
    return message.as_bytes(policy=message.policy.clone(linesep="\r\n", max_line_length=900))


def send(mail: MailSpec, message: bytes, ca_file: Path | None, folder: Path) -> None:
    kept = f"The report is in {folder}, but"
    try:
        login, context = credentials(), ssl.create_default_context(cafile=ca_file)
        is_implicit = mail.tls == "implicit" or (mail.tls is None and mail.port == smtplib.SMTP_SSL_PORT)
        with (
            smtplib.SMTP_SSL(mail.host, mail.port, timeout=_TIMEOUT_SECONDS, context=context)
            if is_implicit
            else smtplib.SMTP(mail.host, mail.port, timeout=_TIMEOUT_SECONDS)
        ) as server:
            if not is_implicit:
                server.starttls(context=context)
            if login:
                server.login(*login)
            refused = server.sendmail(mail.sender, mail.to, message)
    except (OSError, UnicodeError, DataError) as error:
        reason = str(error).rstrip(".")
        raise DataError(f"{kept} mail through {mail.host}:{mail.port} failed: {reason}.", code="mail") from error
    if refused:
        raise DataError(f"{kept} the server refused mail for {listed(refused)}. The others have it.", code="mail")
