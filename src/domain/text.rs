//! Small helpers for text that people wrote or will read.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

use super::Refusal;

/// The most that a question, config, prompt, template or plan may hold.
pub const MAX_INPUT_BYTES: usize = 1_000_000;

/// Reads UTF-8 text, without its byte-order mark and with Unix line ends.
pub fn read(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_INPUT_BYTES, "it is over the limit of {}", size(MAX_INPUT_BYTES as u64));
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.context("it is not UTF-8 text; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// [`read`], from a file that the error names.
pub fn read_file(path: &Path) -> Result<String> {
    File::open(path).map_err(Into::into).and_then(read).with_context(|| format!("cannot read {}", path.display()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_file_reads_like_a_clean_one() {
        assert_eq!(read("\u{feff}Zürich\r\n東京\r".as_bytes()).unwrap(), "Zürich\n東京\n");
    }

    #[test]
    fn other_encodings_and_endless_input_are_refused_by_name() {
        for bytes in [&b"caf\xe9"[..], b"\xff\xfeh\0i\0", b"h\0i\0"] {
            assert!(read(bytes).unwrap_err().to_string().contains("UTF-8"));
        }
        assert!(read(std::io::repeat(b'a')).unwrap_err().to_string().contains("limit of 1 MB"));
    }
}
