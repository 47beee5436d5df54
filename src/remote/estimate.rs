//! Token counts for a model whose tokenizer is on a server.

use crate::domain::Message;

/// For a template's markers and any preamble that it adds.
const FRAMING: usize = 96;

/// A count that ordinary text stays under. Digits, punctuation and other scripts cost far more than English words.
pub fn at_most(messages: &[Message]) -> usize {
    let tenths = |letter: char| match letter {
        'a'..='z' | ' ' => 3,
        'A'..='Z' => 7,
        _ if letter.is_ascii() => 12,
        _ => 8 * letter.len_utf8(),
    };
    FRAMING + messages.iter().flat_map(|message| message.content.chars()).map(tenths).sum::<usize>().div_ceil(10)
}

/// A count that no text goes under: a token seldom spans two words.
pub fn at_least(messages: &[Message]) -> usize {
    messages.iter().map(|message| message.content.split_whitespace().count()).sum::<usize>() * 9 / 10
}
