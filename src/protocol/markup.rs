//! Writes text into prompts and grammars as data.

use sha2::{Digest, Sha256};

use crate::regex;

/// Wraps text as data, unaltered. If it holds this closing tag, the tag gets a suffix made from the text itself,
/// which the text therefore cannot hold.
pub fn quoted(tag: &str, attributes: &[(&str, &str)], text: &str) -> String {
    let closes = regex!(r"<\s*/\s*([\w-]+)").captures_iter(text).any(|found| found[1].eq_ignore_ascii_case(tag));
    let tag = if closes { format!("{tag}-{}", hex::encode(&Sha256::digest(text)[..6])) } else { tag.into() };
    // A value may be a file's name or a heading, and must not end its quotes or its tag.
    let attribute =
        |(name, value): &(&str, &str)| format!(" {name}={}", literal(value).replace('<', "‹").replace('>', "›"));
    format!("<{tag}{}>\n{text}\n</{tag}>", attributes.iter().map(attribute).collect::<String>())
}

pub fn numbered(items: &[impl AsRef<str>]) -> String {
    items.iter().zip(1..).map(|(item, number)| format!("{number}. {}", item.as_ref())).collect::<Vec<_>>().join("\n")
}

/// A string as a Lark literal.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
