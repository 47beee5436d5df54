//! E-mail: a message's headers and body are one document, and each attachment is read as a file of its own.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use mail_parser::{
    Address, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType,
    decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode},
    mailbox::mbox::MessageIterator,
};

use super::{
    html,
    limits::{self, MAIL_DEPTH, MAIL_PARTS},
    names, plain,
    split::UnsplitText,
};
use crate::domain::{
    Document, Unit,
    text::{list, normalised, shorten},
};

/// Reads an attachment, given its name, its bytes and how many messages it is inside.
pub type ReadFile = fn(&str, Vec<u8>, usize) -> Result<Vec<Document>>;

/// Each message of an mbox file. One that cannot be read does not stop the rest.
pub fn read_mailbox(name: &str, bytes: &[u8], depth: usize, read_file: ReadFile) -> Result<Vec<Document>> {
    let mut parts = Parts::default();
    for (index, message) in MessageIterator::new(&*with_line_feeds(bytes)).enumerate() {
        ensure!(index < MAIL_PARTS, "it holds over the limit of {MAIL_PARTS} messages");
        let name = format!("{name}, message {}", index + 1);
        parts.add(&name, read(&name, message?.contents(), depth, read_file))?;
    }
    Ok(parts.documents)
}

pub fn read(name: &str, bytes: &[u8], depth: usize, read_file: ReadFile) -> Result<Vec<Document>> {
    ensure!(depth < MAIL_DEPTH, "it is over the limit of {MAIL_DEPTH} messages attached one inside another");
    let bytes = &*with_line_feeds(bytes);
    // Counted unparsed, since freeing messages that are nested too deep would overflow the stack.
    let part_count = bytes.split(|byte| *byte == b'\n').filter(|line| is_content_type(line)).count();
    ensure!(part_count <= MAIL_PARTS, "it has over the limit of {MAIL_PARTS} parts");
    let message = MessageParser::new().parse(without_wrapping(bytes));
    let message = message.filter(|message| message.from().is_some() || message.subject().is_some());
    let message = message.context("it is corrupt, or not an e-mail")?;

    let mut parts = Parts::default();
    parts.add(name, Ok(vec![Document { name: name.into(), ..body(&message)? }]))?;
    let attachments = message.attachments().filter(|part| !is_inline_picture(part) && !is_signature(part));
    for (index, part) in attachments.enumerate() {
        let name = format!("{name}, attachment {}", attachment_name(part, index + 1, &parts.documents));
        parts.add(&name, contents(&message, part).and_then(|bytes| read_file(&name, bytes, depth + 1)))?;
    }
    Ok(parts.documents)
}

/// The documents found in one file so far.
#[derive(Default)]
struct Parts {
    documents: Vec<Document>,
    bytes: usize,
}

impl Parts {
    fn add(&mut self, name: &str, read: Result<Vec<Document>>) -> Result<()> {
        let documents = read.unwrap_or_else(|error| vec![Document::unreadable(name, &error)]);
        self.bytes += documents.iter().map(Document::bytes).sum::<usize>();
        self.documents.extend(documents);
        limits::check_text(self.bytes)
    }
}

/// The parser does not take a lone CR, as old Macs wrote, for a line's end.
fn with_line_feeds(bytes: &[u8]) -> Cow<'_, [u8]> {
    if bytes.contains(&b'\n') {
        return bytes.into();
    }
    bytes.iter().map(|byte| if *byte == b'\r' { b'\n' } else { *byte }).collect()
}

fn is_content_type(line: &[u8]) -> bool {
    line.get(..12).is_some_and(|start| start.eq_ignore_ascii_case(b"content-type"))
}

/// Apple Mail's EMLX puts a message's length on a line before it, and its own flags after it.
fn without_wrapping(bytes: &[u8]) -> &[u8] {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    let unwrapped = || {
        let (first, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        rest.get(..str::from_utf8(first).ok()?.trim().parse().ok()?)
    };
    unwrapped().unwrap_or(bytes)
}

/// Takes HTML over its plain alternative, which loses tables' columns and what was struck out.
fn body(message: &Message) -> Result<Document> {
    let (mut draft, mut length) = (UnsplitText::default(), 0);
    let mut next_line = || {
        length += 1;
        length
    };
    headers(message).iter().for_each(|header| draft.push(next_line(), header));
    let has_pictures = message.attachments().any(is_inline_picture);
    let mut omissions = IndexSet::<String>::from_iter(has_pictures.then(|| html::PICTURES_UNREAD.into()));
    for part in message.html_bodies().filter(|part| part.is_text()) {
        let (text, encoding_note) = plain::decode(&contents(message, part)?)?;
        omissions.extend(encoding_note);
        draft.push(next_line(), "");
        if part.is_text_html() {
            let page = html::parse(&text)?;
            omissions.extend(page.omissions());
            page.write(&mut draft, &mut next_line);
        } else {
            limits::check_text(text.len())?;
            text.lines().for_each(|line| draft.push(next_line(), line));
        }
    }
    let mut document = Document { omissions: Vec::from_iter(omissions), ..draft.finish(Unit::Line, length) };
    let subject = shorten(&normalised(message.subject().unwrap_or_default()), limits::HEADING_CHARS);
    for passage in document.passages.iter_mut().filter(|passage| passage.heading.is_empty()) {
        passage.heading = subject.clone();
    }
    Ok(document)
}

fn headers(message: &Message) -> Vec<String> {
    let headers = [
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Cc", message.cc().map(people)),
        ("Bcc", message.bcc().map(people)),
        ("Date", message.header_raw("Date").map(|date| date.trim().to_owned())),
        ("Subject", message.subject().map(str::to_owned)),
    ];
    headers.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", names::on_one_line(&value?)))).collect()
}

fn people(address: &Address) -> String {
    let person = |person: &mail_parser::Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    list(address.iter().map(person))
}

/// A part's bytes. Text that did not fit the encoding that it declared, if any, is given as it was sent.
fn contents(message: &Message, part: &MessagePart) -> Result<Vec<u8>> {
    ensure!(!part.is_encoding_problem, "it is corrupt, or its end is missing");
    let as_sent = || {
        let raw = message.raw_message.get(part.offset_body as usize..part.offset_end as usize)?;
        match part.encoding {
            Encoding::None => Some(raw.to_vec()),
            Encoding::Base64 => base64_decode(raw),
            Encoding::QuotedPrintable => quoted_printable_decode(raw),
        }
    };
    match &part.body {
        PartType::Text(text) | PartType::Html(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            as_sent().context("it is corrupt")
        }
        _ => Ok(part.contents().to_vec()),
    }
}

/// Numbered if it has no name, or that of an earlier one.
fn attachment_name(part: &MessagePart, number: usize, earlier: &[Document]) -> String {
    let mut name = names::on_one_line(part.attachment_name().unwrap_or_default()).trim().to_owned();
    let ending = format!(", attachment {name}");
    if name.is_empty() || earlier.iter().any(|document| document.name.contains(&ending)) {
        name = format!("{number} {name}").trim_end().to_owned();
    }
    if part.is_message() && !name.to_lowercase().ends_with(".eml") { name + ".eml" } else { name }
}

/// Most are logos.
fn is_inline_picture(part: &MessagePart) -> bool {
    part.content_type().is_some_and(|kind| kind.ctype() == "image")
        && !part.content_disposition().is_some_and(|disposition| disposition.is_attachment())
}

fn is_signature(part: &MessagePart) -> bool {
    part.content_type().and_then(|kind| kind.subtype()).is_some_and(|subtype| subtype.ends_with("-signature"))
}
