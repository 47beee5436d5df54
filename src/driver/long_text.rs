//! Makes a document of a question that is too long for seats to read beside their sub-questions.

use anyhow::Result;

use crate::{documents, domain::Document};

/// About 2,000 tokens.
pub const LONGEST_QUESTION: usize = 8000;
/// A longer paragraph is material, wherever it stands.
pub const LONGEST_ASKING: usize = 1000;

/// What a question asks, and all of it as a document if it is long. It asks in its short paragraphs that have a
/// question mark or, if neither its first nor its last has one, in those two as well.
pub fn split(question: String) -> Result<(String, Option<Document>)> {
    split_over(LONGEST_QUESTION, "the message", question)
}

/// [`split`], where a text of over `longest` characters is long, and its document is called `name`.
pub fn split_over(longest: usize, name: &str, question: String) -> Result<(String, Option<Document>)> {
    if question.chars().count() <= longest {
        return Ok((question, None));
    }
    let paragraphs: Vec<_> = question.split("\n\n").map(str::trim).filter(|text| !text.is_empty()).collect();
    let is_short = |place: &usize| paragraphs[*place].chars().count() <= LONGEST_ASKING;
    let asks = |place: &usize| paragraphs[*place].contains(['?', '？']);
    let mut asking: Vec<_> = [0, paragraphs.len() - 1].into_iter().filter(is_short).collect();
    if asking.iter().any(asks) {
        asking.retain(asks);
    } else {
        asking.extend((0..paragraphs.len()).filter(is_short).filter(asks).take(3));
        asking.sort_unstable();
        asking.dedup();
    }
    let asked = match asking[..] {
        [] => format!("Do what {name} asks."),
        _ => asking.into_iter().map(|place| paragraphs[place]).collect::<Vec<_>>().join("\n\n"),
    };
    Ok((asked, Some(documents::from_text(name, &question)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_question_keeps_what_it_asks_and_loses_nothing() {
        let body = "The tenant keeps the premises in repair. ".repeat(250);
        for (question, asked) in [
            (format!("Is this fair?\n\n{body}\n\nSigned."), "Is this fair?"),
            (format!("LEASE\n\n{body}\n\nWho repairs?"), "Who repairs?"),
            (format!("Review this.\n\nIs it fair?\n\n{body}"), "Review this.\n\nIs it fair?"),
            (body.clone(), "Do what the message asks."),
        ] {
            let (short, document) = split(question.clone()).unwrap();
            let whole: String = document.unwrap().passages.into_iter().map(|passage| passage.text).collect();
            assert_eq!((short.as_str(), whole.trim()), (asked, question.trim()));
        }
        assert_eq!(split("Why?\n\nBecause.".into()).unwrap(), ("Why?\n\nBecause.".into(), None));
    }
}
