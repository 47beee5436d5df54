//! Keeps credentials out of whatever a server sends back.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

use crate::regex;

const MASK: &str = "[secret]";
/// Servers that need no key are given words such as `none`, which must not vanish from an answer.
const SHORTEST: usize = 8;

/// Longest first, since one may hold another.
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The credentials in `url`, as written and decoded, and `others`.
    pub fn new(url: &Url, others: impl IntoIterator<Item = String>) -> Self {
        let pairs = url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
        let in_query = pairs.filter(|(name, _)| !regex!("(?i)version").is_match(name)).map(|(_, value)| value);
        let mut all: Vec<_> = (in_query.chain([url.password().unwrap_or(url.username())]))
            .flat_map(|written| [written.into(), percent_decode_str(written).decode_utf8_lossy().into()])
            .chain(others)
            .filter(|secret| !secret.is_empty())
            .collect();
        all.sort_by_key(|secret| Reverse(secret.len()));
        Self(all)
    }

    /// For a model's text.
    pub fn mask(&self, text: &str) -> String {
        self.long().fold(text.into(), |text, secret| text.replace(secret, MASK))
    }

    /// For an error, where a short secret is masked too if it stands as a word.
    pub fn mask_error(&self, text: &str) -> String {
        let as_word =
            |secret: &String| Regex::new(&format!(r"\b{{start-half}}{}\b{{end-half}}", regex::escape(secret)));
        self.0.iter().flat_map(as_word).fold(self.mask(text), |text, word| word.replace_all(&text, MASK).into())
    }

    /// Takes from `pending`, masked, all that cannot be the start of a secret whose rest is yet to come.
    pub fn take_settled(&self, pending: &mut String) -> String {
        let mut text = self.mask(pending);
        let may_grow = |&start: &usize| self.long().any(|secret| secret.starts_with(&text[start..]));
        *pending = text.split_off(text.char_indices().map(|(start, _)| start).find(may_grow).unwrap_or(text.len()));
        text
    }

    /// What [`Self::take_settled`] left, once nothing more will come.
    pub fn take_rest(pending: &mut String) -> String {
        Some(std::mem::take(pending)).filter(|rest| rest.len() < SHORTEST).unwrap_or_else(|| MASK.into())
    }

    fn long(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|secret| secret.len() >= SHORTEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let url = Url::parse("http://me:open%20sesame@localhost/v1?api-version=2031-01-01&code=none").unwrap();
        Secrets::new(&url, ["sk-sk-0123456789".into()])
    }

    #[test]
    fn a_short_secret_is_masked_only_in_errors() {
        let text = "open sesame, open%20sesame, 2031-01-01, none, nonetheless";
        assert_eq!(secrets().mask(text), "[secret], [secret], 2031-01-01, none, nonetheless");
        assert_eq!(secrets().mask_error(text), "[secret], [secret], 2031-01-01, [secret], nonetheless");
    }

    #[test]
    fn a_secret_is_masked_however_the_stream_splits_it() {
        let (secrets, mut random) = (secrets(), fastrand::Rng::with_seed(3));
        for (text, masked) in [("é sk-sk-sk-0123456789 risks", "é sk-[secret] risks"), ("a sk-sk-01234", "a [secret]")]
        {
            for _ in 0..100 {
                let (mut pending, mut shown) = (String::new(), String::new());
                for letter in text.chars() {
                    pending.push(letter);
                    shown.extend(random.bool().then(|| secrets.take_settled(&mut pending)));
                }
                shown += &secrets.take_settled(&mut pending);
                assert_eq!(shown + &Secrets::take_rest(&mut pending), masked);
            }
        }
    }
}
