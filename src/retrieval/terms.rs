//! What a question and a passage are compared by: words, with case, accents and endings taken off.

use std::{collections::HashSet, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::regex;

/// What may stand between the digits of one figure.
const IN_FIGURE: [char; 7] = [',', '.', '\'', '’', '\u{a0}', '\u{2009}', '\u{202f}'];
const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{ad}'];

/// Words as they are written, keeping together a figure, an identifier and a word broken over two lines.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(char::is_alphanumeric)?..];
        let mut end = 0;
        loop {
            end += rest[end..].find(|c| !is_in_word(c)).unwrap_or(rest.len() - end);
            let (word, after) = rest.split_at(end);
            let joined = |gap: Option<&str>, is: fn(char) -> bool| {
                gap.filter(|next| word.ends_with(is) && next.starts_with(is)).map(|next| after.len() - next.len())
            };
            let next_line = after.strip_prefix(HYPHENS).and_then(|after| after.strip_prefix('\n'));
            let gap = joined(after.strip_prefix(IN_FIGURE), char::is_numeric)
                .or_else(|| joined(next_line, char::is_alphabetic))
                .or_else(|| joined(after.strip_prefix('\u{ad}'), char::is_alphabetic))
                .or_else(|| joined(after.strip_prefix('\n'), is_unspaced));
            let Some(gap) = gap else {
                rest = after;
                return Some(word);
            };
            end += gap;
        }
    })
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || (!c.is_ascii() && is_combining_mark(c))
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese, and Korean, whose particles are joined on.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

/// Gives each term of a word: the whole, and its parts if it has any.
pub fn terms(word: &str, emit: &mut impl FnMut(&str)) {
    let word = fold(word);
    let parts = parts(&word);
    if parts.len() > 1 && !word.contains(is_unspaced) && !word.contains(IN_FIGURE) {
        emit(&stem(&parts.concat()));
    }
    for part in parts {
        if part.starts_with(is_unspaced) {
            characters_and_pairs(part, emit);
        } else if part.starts_with(char::is_numeric) {
            figure(part, emit);
        } else {
            emit(&stem(part));
        }
    }
}

/// Takes off accents and spells out ligatures. Case stays, for it parts an identifier.
fn fold(word: &str) -> String {
    if word.is_ascii() {
        return word.to_owned();
    }
    let is_accent =
        |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | '\u{ad}');
    let word = word.replace("\u{ad}\n", "-\n");
    let wrapped = word.contains(HYPHENS);
    word.nfkd().filter(|c| !is_accent(c) && (wrapped || *c != '\n')).nfc().collect()
}

/// Cuts at underscores and hyphens, before a capital that starts a word, and between letters, digits and scripts.
fn parts(word: &str) -> Vec<&str> {
    let class = |c: char| (c.is_numeric() || c == ' ' || IN_FIGURE.contains(&c), is_unspaced(c));
    let mut parts = Vec::new();
    for mut piece in word.split(|c| c == '_' || c == '\n' || HYPHENS.contains(&c)) {
        while let Some(mut last) = piece.chars().next() {
            let starts_part = |&(at, c): &(usize, char)| {
                let before = std::mem::replace(&mut last, c);
                let starts_word = || piece[at..].chars().skip(1).take(2).filter(|c| c.is_lowercase()).count() == 2;
                class(before) != class(c) || (c.is_uppercase() && (before.is_lowercase() || starts_word()))
            };
            let end = piece.char_indices().skip(1).find(starts_part).map_or(piece.len(), |(at, _)| at);
            parts.push(&piece[..end]);
            piece = &piece[end..];
        }
    }
    parts
}

fn stem(word: &str) -> String {
    /// Letters that Unicode does not count as accented.
    const PLAIN: [(char, &str); 8] =
        [('ß', "ss"), ('æ', "ae"), ('œ', "oe"), ('ø', "o"), ('ł', "l"), ('đ', "d"), ('ı', "i"), ('ς', "σ")];
    let mut word = word.to_lowercase();
    if !word.is_ascii() {
        word = PLAIN.iter().fold(word, |word, (letter, plain)| word.replace(*letter, plain));
    }
    // Nothing so long is English, and the stemmer is slow on it.
    if word.len() > 40 { word } else { Stemmer::create(Algorithm::English).stem(&word).into_owned() }
}

fn characters_and_pairs(text: &str, emit: &mut impl FnMut(&str)) {
    let mut last = None;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        // Only an ideograph means something alone.
        if ('\u{3400}'..='\u{9fff}').contains(&c) || text.len() == c.len_utf8() {
            emit(&text[at..end]);
        }
        if let Some(start) = last.replace(at) {
            emit(&text[start..end]);
        }
    }
}

/// 1,180.00 and 1.180 both give 1180. What lies between commas is given too, since it may be the cells of a row.
fn figure(text: &str, emit: &mut impl FnMut(&str)) {
    let without_zeros = |text: &str| regex!(r"\.0+$").replace(text, "").into_owned();
    let grouped = regex!(r"^([1-9][0-9]{0,2}(?:(?:,[0-9]{2})*[,.'’ ][0-9]{3})+)(?:[.,]([0-9]+))?$").captures(text);
    if let Some(found) = &grouped {
        let whole = found[1].replace(|c: char| !c.is_ascii_digit(), "");
        emit(&without_zeros(&format!("{whole}.{}", found.get(2).map_or("0", |decimals| decimals.as_str()))));
    }
    for cell in text.split([',', ' ']).filter(|cell| grouped.is_none() || !cell.starts_with('0')) {
        emit(&without_zeros(cell));
    }
}

/// Words that shape a question. A contract seldom has "what" or "does", so they would weigh as rare words do.
const FILLERS: &str = "a about am an and any are as at be been by can could did do does for from had has have how i if \
    in into is it its me much many my of on or our please s should so t tell than that the their them there these \
    they this those to us was we were what when where whether which who whom whose why will with would you your";
/// Words that are all over a document, and say nothing of a paragraph's subject.
const CONNECTIVES: &str = "after all also before being but each either hereby herein including less may more must \
    neither no nor not only other out over per shall such then thereof under up upon within without";

pub fn is_filler(word: &str) -> bool {
    static LIST: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
    is_listed(word, &LIST)
}

pub fn is_stop_word(word: &str) -> bool {
    static LIST: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').chain(CONNECTIVES.split(' ')).collect());
    is_listed(word, &LIST)
}

fn is_listed(word: &str, list: &HashSet<&str>) -> bool {
    let is_initialism = word.len() > 1 && word.chars().all(char::is_uppercase);
    !is_initialism && list.contains(word.to_ascii_lowercase().as_str())
}
