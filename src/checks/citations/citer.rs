//! The citer in the decoder: a quotation can be only a document's own words, and a citation only a passage that the
//! model was given, and that bears on the sentence.
//!
//! A sentence is held from its first quotation mark or citation to its end, and then rewritten.

use std::{ops::Range, sync::OnceLock};

use indexmap::IndexSet;

use super::{
    alignment::align,
    passage_index::{Located, PassageIndex},
    quotations::{self, FEWEST_WORDS, Quotation},
};
use crate::{
    checks::parse::without_code,
    domain::{CitablePassage, Held, Reviser, Revision, citation, text::single_spaced},
    regex,
};

/// A sentence is judged once this many bytes of it are held, ended or not.
const LONGEST_DRAFT: usize = 900;
/// A misquotation with this share of a source's words is taken to mean them.
const NEAR: f32 = 0.6;
/// Fewer words that are in no source keep their marks, as a term of the writer's own.
const FEWEST_MISQUOTED: usize = 3;
/// A citation moves to a passage that has this much support, and this many times that of the cited one.
const CLEAR_SUPPORT: f32 = 0.3;
const CLEAR_LEAD: f32 = 1.4;
/// A sentence of this many words, with this much support in one passage, gets its citation unasked.
const FEWEST_CITED: usize = 8;
const OWN_WORDS: f32 = 0.65;
/// Words before a quotation that give it as a document's.
const REPORTING: &str = "states state stated stating says say said reads provides specifies specifying stipulates \
    requires notes defines describes mentions indicates according section clause article lease agreement contract \
    amendment document passage quote";
const NO_SOURCE: &str = "(no source found)";

pub struct Citer {
    passages: Vec<CitablePassage>,
    index: OnceLock<PassageIndex>,
    prompt: String,
}

impl Citer {
    /// Whatever else the `prompt` holds, such as the question, may be quoted too.
    pub fn new(passages: Vec<CitablePassage>, prompt: String) -> Self {
        Self { passages, index: OnceLock::new(), prompt }
    }

    /// Where in `held` the first quotation or citation may begin.
    pub fn first_mark(held: &str) -> Option<usize> {
        regex!(r#"["“]|\[(?:P[0-9]|P?$)|\(?(?-u:\b)P[0-9]"#).find(held).map(|mark| mark.start())
    }

    fn index(&self) -> &PassageIndex {
        self.index.get_or_init(|| PassageIndex::new(self.passages.clone()))
    }

    fn positions(&self, numbers: &IndexSet<usize>) -> Vec<usize> {
        let position = |number: &usize| self.passages.iter().position(|passage| passage.number == *number);
        numbers.iter().filter_map(position).collect()
    }

    fn marker(&self, positions: impl IntoIterator<Item = usize>) -> String {
        citation::marker(positions.into_iter().map(|position| self.passages[position].number).collect::<IndexSet<_>>())
    }

    /// With `(P3)` and a bare `P3` as `[P3]`, unless that is a name in the passages, as P50 may be.
    fn bracketed(&self, text: &str) -> String {
        let is_number = |name: &str| {
            let is_given = self.passages.iter().any(|passage| name[1..] == passage.number.to_string());
            is_given && !self.passages.iter().any(|passage| passage.text.contains(name))
        };
        let forms = regex!(r"\[[^\]]*\]|`[^`]*`|\((P[0-9]+(?:, P[0-9]+)*)\)|(?-u:\b)(P[0-9]+)(?-u:\b)");
        let bracketed = |found: &regex::Captures<'_>| match found.get(1).or(found.get(2)).map(|names| names.as_str()) {
            Some(names) if names.split(", ").all(is_number) => format!("[{names}]"),
            _ => found[0].into(),
        };
        forms.replace_all(text, bracketed).into()
    }

    /// Ends a sentence that has no citation with one, if it is nearly a passage's own words. Seeing that, a model
    /// also goes on to cite by itself.
    fn cite_unasked(&self, text: &str, held: Held<'_>) -> Revision {
        if !held.is_last && regex!(r"(?:\. ?|\(P?|(?-u:\b)P)$").is_match(held.text) {
            return Revision::Wait;
        }
        let Some(stop) = regex!(r"\.(?:\s*\n| \p{Lu}|\s*$)").find(held.text) else { return Revision::Keep };
        let (before, after) = held.text.split_at(stop.start());
        let whole = format!("{text}{before}");
        let (earlier, line) = whole.split_at(whole.rfind('\n').map_or(0, |end| end + 1));
        let sentence = &line[quotations::sentence_at(line, line.len())];
        let is_uncited =
            sentence.split_whitespace().count() >= FEWEST_CITED && citation::markers(sentence).next().is_none();
        // "Inc." and "No." end no sentence.
        if !is_uncited || is_data(earlier, line) || regex!(r"(?-u:\b)\p{Lu}\p{L}{0,2}$").is_match(sentence) {
            return Revision::Keep;
        }
        match best_of(&self.index().support(sentence), OWN_WORDS) {
            Some(best) => Revision::Write(format!("{before} {}{after}", self.marker([best])), Vec::new()),
            None => Revision::Keep,
        }
    }

    /// `line` from `start` on, with its quotations and citations put right.
    fn rewrite(&self, line: &str, start: usize) -> String {
        let prose = without_code(line);
        let citations: Vec<_> = citation::markers(&prose).collect();
        let places: Vec<_> = citations.iter().map(|(at, _)| at.clone()).collect();
        let quotations = quotations::find(&prose).into_iter().filter(|quotation| quotation.at.start >= start);
        let mut edits: Vec<_> = quotations.filter_map(|quotation| self.requote(line, &quotation)).collect();
        for (at, numbers) in citations.iter().filter(|(at, _)| at.start >= start) {
            if !edits.iter().any(|(edited, _)| edited.contains(&at.start)) {
                edits.push((at.clone(), self.recite(&quotations::claim_of(line, at, &places), numbers)));
            }
        }
        edits.sort_by_key(|(at, _)| at.start);
        let (mut written, mut copied) = (String::new(), start);
        for (at, text) in edits {
            written.extend([&line[copied..at.start], &text]);
            copied = at.end;
        }
        written + &line[copied..]
    }

    /// The source's words with their citation or, if there are none, the same words as a paraphrase. It takes the
    /// place of the quotation and of any citation straight after it.
    fn requote(&self, line: &str, quotation: &Quotation<'_>) -> Option<(Range<usize>, String)> {
        let sentence = &line[quotations::sentence_at(line, quotation.at.start)];
        let cited = self.positions(&citation::markers(sentence).flat_map(|(_, numbers)| numbers).collect());
        let parts = quotation.parts().into_iter().map(|part| self.index().locate(part, &cited));
        let parts = parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty());
        let all = |is: fn(&Located) -> bool| parts.as_ref().is_some_and(|parts| parts.iter().all(is));
        if !all(|part| part.alignment.is_exact) {
            let is_in_prompt = align(quotation.words, &self.prompt).is_some_and(|found| found.is_exact);
            if quotation.length() < FEWEST_MISQUOTED || quotation.is_suggested() || is_in_prompt {
                return None;
            }
            let is_attributed = !cited.is_empty() || quotation.follows(12, REPORTING);
            if !is_attributed || quotation.length() < FEWEST_WORDS || !all(|part| part.alignment.share >= NEAR) {
                let words = &line[quotation.at.clone()];
                return Some((quotation.at.clone(), words.replace(['"', '“', '”'], "")));
            }
        } else if quotation.length() < FEWEST_WORDS {
            return None;
        }
        let parts = parts?;
        let words = parts.iter().map(|part| as_quoted(&part.text)).collect::<Vec<_>>().join(" … ");
        let sources: Vec<_> = parts.iter().flat_map(|part| &part.places).map(|(passage, _)| *passage).collect();
        let after = &line[quotation.at.end..];
        let own = citation::markers(after)
            .next()
            .filter(|(at, _)| after[..at.start].trim_matches(['.', ',', ' ']).is_empty());
        let end = own.as_ref().map_or(0, |(at, _)| at.end);
        let needs_citation = own.is_some() || !sources.iter().all(|source| cited.contains(source));
        let marker = if needs_citation { format!(" {}", self.marker(sources)) } else { String::new() };
        let stop = closing_punctuation(quotation.words, after, end);
        Some((quotation.at.start..quotation.at.end + end, format!("\"{words}\"{marker}{stop}")))
    }

    /// The cited passages, with each that was not given, or that another clearly outdoes, changed to that other.
    fn recite(&self, claim: &str, numbers: &IndexSet<usize>) -> String {
        let (support, mut cited) = (self.index().support(claim), self.positions(numbers));
        if let Some(best) = best_of(&support, CLEAR_SUPPORT) {
            // Each of several may bear out only a part of the claim.
            let lead = CLEAR_LEAD * cited.len() as f32;
            let count = cited.len();
            cited.retain(|passage| support[*passage] * lead > support[best]);
            cited.extend((cited.is_empty() || cited.len() < count).then_some(best));
        }
        if cited.is_empty() { NO_SOURCE.into() } else { self.marker(cited) }
    }
}

impl Reviser for Citer {
    /// A quotation mark may be part of any token.
    fn holds_after(&self, _text: &str) -> bool {
        true
    }

    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        let Some(mark) = Self::first_mark(held.text) else { return self.cite_unasked(text, held) };
        let whole = format!("{text}{}", held.text);
        let mark = text.len() + mark;
        let start = whole[..mark].rfind('\n').map_or(0, |end| end + 1);
        let (line, rest) = whole[start..].split_at(whole[start..].find('\n').unwrap_or(whole.len() - start));
        // A model may open a line with a number, as its passages do, before it knows what the line will say.
        let label = regex!(r"^\[P[0-9]+\] +(\p{Lu})").captures(line).and_then(|found| found.get(1));
        if is_data(&whole[..start], line) {
            return Revision::Keep;
        } else if let Some(first) = label.filter(|_| mark == start) {
            return Revision::Write([&whole[text.len()..start], &whole[start + first.start()..]].concat(), Vec::new());
        } else if rest.is_empty() && !held.is_last && held.text.len() <= LONGEST_DRAFT && !is_over(line, mark - start) {
            return Revision::Wait;
        }
        let line = format!("{}{}", &line[..mark - start], self.bracketed(&line[mark - start..]));
        // A result that was written just before a citation has brought its own space.
        let gap = &whole[text.len()..mark];
        let gap = if text.ends_with(' ') { gap.trim_start_matches(' ') } else { gap };
        match [gap, &self.rewrite(&line, mark - start), rest].concat() {
            written if written == held.text || written.is_empty() => Revision::Keep,
            written => Revision::Write(written, Vec::new()),
        }
    }
}

/// The first passage with most support, if that is at `least` so much.
fn best_of(support: &[f32], least: f32) -> Option<usize> {
    (0..support.len()).rev().max_by(|a, b| support[*a].total_cmp(&support[*b])).filter(|best| support[*best] >= least)
}

/// Whether nothing that was begun since `start` is open, and its sentence has ended or a figure is due.
fn is_over(line: &str, start: usize) -> bool {
    let quotations = quotations::find(line);
    let last_mark = line.rfind(['"', '“', '”', '[']).unwrap_or(start);
    let is_open = quotations.last().is_some_and(|last| !last.is_closed) || line.rfind('[') > line.rfind(']');
    let has_ended = quotations::sentence_starts(line).last().is_some_and(|next| *next > last_mark);
    !is_open && (has_ended || line.ends_with(['=', '≈', '$', '€', '£']))
}

/// In code and JSON, quotation marks are syntax.
fn is_data(before: &str, line: &str) -> bool {
    let is_fenced = before.lines().filter(|line| line.trim_start().starts_with("```")).count() % 2 == 1;
    let opens_json = |text: &str| regex!(r#"^\s*(?:\{|\[\s*[{"])"#).is_match(text);
    is_fenced || opens_json(before) || opens_json(line) || regex!(r#"^\s*"[^"]*"\s*:"#).is_match(line)
}

/// On one line, without the punctuation around it, and with no mark that would end the quotation.
fn as_quoted(source: &str) -> String {
    let words = single_spaced(&source.replace("-\n", "-"));
    let words = words.trim_end_matches(['.', ',', ';', ':', '"', '”']).trim_start_matches(['"', '“']);
    let words = words.trim_end_matches(['.', ',', ';', ':']).replace(['"', '“', '”'], "'");
    // A word is taken whole, with any bracket that it opens or closes.
    match (words.matches('(').count(), words.matches(')').count()) {
        (0, 1..) => words.replace(')', ""),
        _ => words,
    }
}

/// The full stop or comma that stood inside a quotation or before its citation, unless another follows.
fn closing_punctuation<'a>(words: &'a str, after: &'a str, citation_end: usize) -> &'a str {
    let stops = ['.', ',', ';', '?', '!'];
    match words.rmatches(stops).next().filter(|stop| words.ends_with(stop)) {
        _ if after[citation_end..].starts_with(stops) => "",
        _ if citation_end > 0 && after.starts_with(stops) => &after[..1],
        stop => stop.unwrap_or_default(),
    }
}
