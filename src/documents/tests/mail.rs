use super::*;
use crate::documents::{is_plain_text, limits};

const HEADERS: &str = "From: =?utf-8?q?Caf=C3=A9_Nord?= <rent@cafe.example>\nTo: a@firm.example, b@firm.example\n\
    Date: Mon, 14 Dec 2026 09:12:00 -0500\nSubject: Rent\nMIME-Version: 1.0\n";
const SHOWN: &str = "From: Café Nord <rent@cafe.example>\nTo: a@firm.example, b@firm.example\n\
    Date: Mon, 14 Dec 2026 09:12:00 -0500\nSubject: Rent\n\n";

/// Each part starts with its content type.
fn multipart(kind: &str, boundary: &str, parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{boundary}\nContent-Type: {part}\n")).collect();
    format!("{HEADERS}Content-Type: multipart/{kind}; boundary={boundary}\n\n{parts}--{boundary}--\n")
}

pub fn with_attachments() -> String {
    let attached = |kind: &str, name: &str, base64: &str| {
        format!(
            "{kind}\nContent-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64\n\n{base64}"
        )
    };
    let parts = [
        "text/html\n\n<p>See <del>these</del>both",
        "image/png\nContent-ID: <logo>\n\nlogo",
        &attached("text/csv", "fees.csv", "Q2Fm6SyjNDI="),
        &attached("text/csv", "fees.csv", "YSxi"),
        &attached("image/png", "scan.png", "iVBORw0K"),
        &format!(
            "message/rfc822\n\n{}",
            multipart("mixed", "inner", &["text/plain\n\nOld", &attached("a/b", "c", "ZA==")])
        ),
        &attached("application/pkcs7-signature", "smime.p7s", "AAAA"),
    ];
    multipart("mixed", "outer", &parts)
}

#[test]
fn a_message_reads_alike_however_it_was_saved() {
    let message = format!(
        "{HEADERS}Content-Type: text/plain; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable\n\n\
         Pay =A318,2=\n40.\n"
    );
    let emlx = format!("{}   \n{message}<plist/>", message.len());
    let saved = [("a.eml", message.replace('\n', "\r\n")), ("a.eml", format!("\u{feff}{message}")), ("a.emlx", emlx)];
    for (name, saved) in saved.into_iter().chain([("a.eml", message.replace('\n', "\r")), ("mail", message)]) {
        let document = document(name, saved);
        assert_eq!((text(&document), heading_over(&document, "Pay")), (format!("{SHOWN}Pay £18,240.\n"), "Rent"));
    }
}

#[test]
fn html_is_taken_over_plain_text_that_has_lost_its_marks() {
    let message = multipart("alternative", "x", &["text/plain\n\n3090 days", "text/html\n\n<s>30</s>90 days"]);
    assert_eq!(text(&document("a.eml", message)), format!("{SHOWN}~~30~~ 90 days\n"));
}

#[test]
fn each_attachment_is_a_document_and_an_unreadable_one_is_named() {
    let documents = try_read_all("a.eml", with_attachments()).unwrap();
    let attachments = ["fees.csv", "2 fees.csv", "scan.png", "4.eml", "4.eml, attachment c"];
    assert_eq!(names(&documents)[1..], attachments.map(|name| format!("a.eml, attachment {name}")));
    assert_eq!(documents[0].omissions, ["its pictures were not read"]);
    assert_eq!((text(&documents[1]).as_str(), documents[1].separator), ("Café,£42\n", Some(',')));
    assert!(documents[3].fault().unwrap().contains("a picture"));
    assert_eq!([text(&documents[4]), text(&documents[5])], [format!("{SHOWN}Old\n"), "d\n".into()]);
}

#[test]
fn a_message_that_was_cut_short_says_so() {
    let whole = with_attachments();
    let documents = try_read_all("a.eml", &whole[..whole.find("6SyjNDI").unwrap()]).unwrap();
    assert!(documents[1].fault().unwrap().contains("its end is missing"), "{documents:?}");
}

#[test]
fn a_mailbox_is_read_by_message_and_a_patch_is_no_mail() {
    let mailbox =
        ["One", "Two"].map(|body| format!("From a@firm.example Mon Dec 14 09:12:00 2026\n{HEADERS}\n{body}\n\n"));
    let documents = try_read_all("mbox", mailbox.concat()).unwrap();
    assert_eq!(names(&documents), ["mbox, message 1", "mbox, message 2"]);
    assert!(text(&documents[1]).contains("Two"));
    assert!(is_plain_text(format!("From {} Mon Sep 17 00:00:00 2001\n{HEADERS}\ndiff", "a".repeat(40)).as_bytes()));
    assert!(is_plain_text(b"From: Accounts\nSubject: Rent\n\nIs this fair?"));
}

#[test]
fn messages_are_nested_only_so_deep() {
    let nested = |depth| format!("{HEADERS}Content-Type: message/rfc822\n\n").repeat(depth) + HEADERS + "\nEnd";
    let documents = try_read_all("a.eml", nested(limits::MAIL_DEPTH + 3)).unwrap();
    assert_eq!(documents.len(), limits::MAIL_DEPTH + 1);
    assert!(documents[limits::MAIL_DEPTH].fault().unwrap().contains("limit of 5 messages"));
    assert!(try_read_all("a.eml", nested(limits::MAIL_PARTS)).is_ok());
    assert_refused("a.eml", nested(20_000), "limit of 1000 parts");
}

#[test]
fn a_mailbox_with_old_mac_line_ends_is_read() {
    let message = "From a@example.com\rFrom: a@example.com\rSubject: Rent\r\rIt is due.\r\r";
    let messages = try_read_all("a.mbox", message.repeat(2)).unwrap();
    assert_eq!(names(&messages), ["a.mbox, message 1", "a.mbox, message 2"]);
    assert!(text(&messages[1]).contains("It is due."));
}
