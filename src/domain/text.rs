//! Small helpers for text that people wrote or will read.

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use serde::de::DeserializeOwned;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Refusal;

/// The most that a question, config, prompt, template or case may hold.
pub const MAX_INPUT_BYTES: usize = 1_000_000;
/// A plan may be a whole record with its documents, and sheets hold whole answers.
const MAX_JSON_BYTES: usize = 200_000_000;
/// Line ends other than `\n`, and the byte-order mark.
const STRAY: [char; 4] = ['\r', '\u{2028}', '\u{2029}', '\u{feff}'];
/// What word processors put between words that belong on one line.
pub const NO_BREAK_SPACES: [char; 4] = ['\u{a0}', '\u{2007}', '\u{2009}', '\u{202f}'];

/// UTF-8, or UTF-16 with a byte-order mark, as [`normalised`] text. No other encoding is guessed at.
pub fn decode(bytes: &[u8]) -> Result<String> {
    Ok(normalised(&verbatim(bytes, UTF_8)?).into())
}

/// [`decode`], for a client's file in any encoding. With the encoding's name, if it had to be guessed.
pub fn decode_any(bytes: &[u8]) -> Result<(String, Option<&'static str>)> {
    if Encoding::for_bom(bytes).is_some() || str::from_utf8(bytes).is_ok() {
        return Ok((decode(bytes)?, None));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // The domain leans a close call to Western text. With none, `£4` is taken for the Polish `Ł4`.
    let encoding = detector.guess(Some(b"uk"), Utf8Detection::Deny);
    Ok((normalised(&verbatim(bytes, encoding)?).into(), Some(encoding.name())))
}

fn verbatim<'a>(bytes: &'a [u8], encoding: &'static Encoding) -> Result<Cow<'a, str>> {
    let (text, encoding, malformed) = encoding.decode(bytes);
    let line_of = |mark: char| 1 + normalised(text.split(mark).next().unwrap_or_default()).matches('\n').count();
    if text.starts_with("{\\rtf") {
        bail!("it is RTF, not plain text; in TextEdit choose Format > Make Plain Text, and save it again");
    } else if text.contains('\0') {
        bail!("line {} is binary, or UTF-16 with no byte-order mark; save it as UTF-8 text", line_of('\0'));
    } else if malformed {
        bail!("line {} is not {} text; save it as UTF-8", line_of(char::REPLACEMENT_CHARACTER), encoding.name());
    }
    Ok(text)
}

/// With Unix line ends, no byte-order marks, and accents composed (NFC), so that text that looks alike is equal.
pub fn normalised(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if has_strays(&text) {
        text = text.replace('\u{feff}', "").replace("\r\n", "\n").replace(STRAY, "\n").into();
    }
    if text.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect() }
}

fn has_strays(text: &str) -> bool {
    // A search for one character is far faster than one for any of several.
    STRAY.iter().any(|stray| text.contains(*stray))
}

fn bytes_up_to(limit: usize, source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over the limit of {}", size(limit as u64));
    Ok(bytes)
}

/// [`decode`], for up to [`MAX_INPUT_BYTES`].
pub fn read(source: impl Read) -> Result<String> {
    decode(&bytes_up_to(MAX_INPUT_BYTES, source)?)
}

/// [`read`], from a file that the error names.
pub fn read_file(path: &Path) -> Result<String> {
    with_file(path, read)
}

/// [`read_file`] for JSON, which may be larger, and whose strings stay exactly as they are.
pub fn read_json(path: &Path) -> Result<String> {
    with_file(path, |file| {
        let bytes = bytes_up_to(MAX_JSON_BYTES, file)?;
        let json = verbatim(&bytes, UTF_8)?;
        if !has_strays(&json) {
            return Ok(json.into());
        }
        let outside_strings = |found: &regex::Captures<'_>| match &found[0] {
            string if string.starts_with('"') => string.to_owned(),
            stray => normalised(stray).into(),
        };
        let string_or_stray = crate::regex!(r#""(?:[^"\\]|\\.)*"|\r\n?|[\u2028\u2029\ufeff]"#);
        Ok(string_or_stray.replace_all(&json, outside_strings).into())
    })
}

fn with_file(path: &Path, read: impl FnOnce(File) -> Result<String>) -> Result<String> {
    File::open(path).map_err(Into::into).and_then(read).with_context(|| format!("cannot read {}", path.display()))
}

/// Parses what [`read_json`] gave.
pub fn parse_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        if error.is_data() {
            return error.into();
        }
        // A string that is left open fails just past the end of its line.
        let line = error.line().saturating_sub(usize::from(error.column() == 0));
        blame_typography(error.into(), json, line)
    })
}

/// Adds to a syntax error on `line`, counted from 1, any mark there that looks like a plain one and is not.
pub fn blame_typography(error: anyhow::Error, source: &str, line: usize) -> anyhow::Error {
    match source.lines().nth(line.saturating_sub(1)).unwrap_or_default() {
        text if text.contains(['“', '”', '„', '‘', '’']) => {
            error.context(format!("line {line} has curly quotes; put straight ones (\") around names and values"))
        }
        text if text.contains(NO_BREAK_SPACES) => {
            error.context(format!("line {line} has a no-break space; type its spaces again"))
        }
        _ => error,
    }
}

/// Text that was typed or pasted, as it would be read from a file, and trimmed. Any fault is a [`Refusal`].
pub fn typed(what: &str, given: &str) -> Result<String> {
    Ok(read(given.as_bytes()).with_context(|| format!("cannot read {what}")).map_err(Refusal::of)?.trim().into())
}

/// Bytes in decimal units, as model hubs and `--memory-budget` count them.
pub fn size(bytes: u64) -> String {
    let precision = if bytes >= 1_000_000_000 { 2 } else { 0 };
    format!("{:.precision$}", bytesize::ByteSize(bytes).display().si())
}

/// Joins names for a message.
pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}

/// Such as "1 page" or "3 more errors".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// On one line of up to `max_chars`, which is at least 1. A cut is marked with `…`, which redaction relies on.
pub fn shorten(text: &str, max_chars: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut chars: Vec<_> = spaced.take(max_chars + 1).collect();
    if chars.len() > max_chars {
        let space = chars[..max_chars].iter().rposition(|c| *c == ' ').filter(|at| *at > max_chars / 2);
        chars.truncate(space.unwrap_or(max_chars - 1));
        chars.push('…');
    }
    chars.into_iter().collect()
}

/// Compiles a pattern once.
#[macro_export]
#[doc(hidden)]
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is valid"));
        &*COMPILED
    }};
}

/// On one line, with one space between its words.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_file_reads_like_a_clean_one() {
        assert_eq!(read("\u{feff}Zürich\r\n東京\r".as_bytes()).unwrap(), "Zürich\n東京\n");
    }

    #[test]
    fn any_line_end_mark_or_accent_reads_like_the_usual_one() {
        let odd = "\u{feff}\u{feff}Zu\u{308}rich\u{2028}a\u{2029}\u{feff}b\r\nc";
        let utf16: Vec<_> = odd.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [odd.as_bytes(), &utf16] {
            assert_eq!(read(bytes).unwrap(), "Zürich\na\nb\nc");
        }
    }

    #[test]
    fn other_encodings_and_endless_input_are_refused_by_name() {
        for (bytes, cause) in [
            (&b"a\rb\r\ncaf\xe9"[..], "line 3 is not UTF-8"),
            (b"h\0i\0", "UTF-16 with no byte-order mark"),
            (b"\xff\xfeh\0i", "line 1 is not UTF-16LE"),
            (b"{\\rtf1 Rent}", "Format > Make Plain Text"),
        ] {
            assert!(read(bytes).unwrap_err().to_string().contains(cause), "{cause}");
        }
        assert!(read(std::io::repeat(b'a')).unwrap_err().to_string().contains("limit of 1 MB"));
    }

    #[test]
    fn the_strings_of_json_are_left_as_they_are() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}\u{feff}[\u{2028}\"e\u{301}\\\"\u{2028}\u{feff}\"\r]").unwrap();
        assert_eq!(read_json(file.path()).unwrap(), "[\n\"e\u{301}\\\"\u{2028}\u{feff}\"\n]");
    }

    #[test]
    fn typography_is_blamed_only_for_faults_of_syntax() {
        let fault = |json| parse_json::<Vec<u8>>(json).unwrap_err().to_string();
        assert!(fault("[\n\"a”\n]").starts_with("line 2 has curly quotes"));
        assert!(fault("[1,\n\u{a0}2]").starts_with("line 2 has a no-break space"));
        assert!(fault("[\"it’s\"]").starts_with("invalid type"));
    }
}
