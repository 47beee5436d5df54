//! Makes sure that each figure of a question reaches a seat, without the question's framing.

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use super::{
    parse::{Counts, Denomination, Figure, JOINING, Kind, Op, ParsedText, Peek, Stem, Token, Usage, without_code},
    redaction,
};
use crate::domain::text::single_spaced;

/// The most lines that one seat is given.
pub const MAX_FACTS: usize = 20;
/// How many tokens a line takes from each side of its figure.
const REACH: usize = 24;
/// Words that start an ask, or its framing.
const ASKING: &str = "should shall whether what what's how why please tell explain advise assess evaluate analyse \
    analyze recommend compare walk deciding considering weighing wondering given across regarding";
const QUESTION_OPENERS: &str = "is are do does did can could would will which who when where i we you they it me us";
const FIELDS: &str = "legal legally clinical clinically financial financially regulatory medically ethical ethically";

/// A seat that the plan routes to.
pub struct Route<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub sub_question: &'a str,
}

#[derive(Debug, Default, PartialEq)]
pub struct Facts {
    /// For each route, in order, the lines to append to its sub-question.
    pub lines: Vec<Vec<String>>,
    /// How many figures reach no seat, because the one that they suit has [`MAX_FACTS`] lines.
    pub left_out: usize,
}

/// What tells a figure from others, however it is spelled.
fn identity(figure: &Figure, end: f64) -> (String, Option<Stem>) {
    let measure = figure
        .noun
        .filter(|_| figure.unit == Denomination::Plain && matches!(figure.counts, Counts::Time | Counts::Measure));
    (figure.with(end, end).to_string(), measure)
}

fn identities(figure: &Figure) -> [(String, Option<Stem>); 2] {
    [identity(figure, figure.low), identity(figure, figure.high)]
}

pub fn facts(question: &str, routes: &[Route<'_>]) -> Facts {
    let prose = without_code(question);
    let parsed = ParsedText::of(&prose);
    let asked = routes.iter().flat_map(|route| ParsedText::of(route.sub_question).figures);
    let mut known: HashSet<_> =
        asked.filter(|figure| figure.role != Usage::Name).flat_map(|figure| identities(&figure)).collect();
    let interests: Vec<_> = routes
        .iter()
        .map(|route| [stems(&format!("{} {}", route.name, route.description)), stems(route.sub_question)])
        .collect();
    let mut wanted: Vec<_> = (parsed.sentences.iter().filter(|sentence| !is_code(&sentence.tokens)))
        .flat_map(|sentence| {
            (0..sentence.tokens.len()).filter_map(move |at| Some((sentence, at, sentence.tokens[at].figure()?)))
        })
        .filter(|&(.., index)| parsed.figures[index].role != Usage::Name)
        .collect();
    // Where there is not room for all, amounts come before small counts and years.
    wanted.sort_by_key(|&(.., index)| !parsed.figures[index].is_notable());

    let (mut chosen, mut left_out) = (vec![Vec::new(); routes.len()], 0);
    for (sentence, at, index) in wanted {
        let figure = &parsed.figures[index];
        if identities(figure).iter().all(|identity| known.contains(identity)) {
            continue;
        }
        let tokens = &sentence.tokens[phrase(&sentence.tokens, at)];
        let seat = (0..routes.len()).max_by_key(|&seat| (suitability(figure, tokens, &interests[seat]), Reverse(seat)));
        match seat.filter(|&seat| chosen[seat].len() < MAX_FACTS) {
            Some(seat) => {
                chosen[seat].push(tokens[0].start..tokens[tokens.len() - 1].end());
                // Another amount in the line may suit another seat better, so it is still dealt out.
                let carried = tokens.iter().filter_map(Token::figure).map(|other| &parsed.figures[other]);
                known.extend(carried.filter(|other| !other.is_notable()).flat_map(identities));
            }
            None => left_out += 1,
        }
        known.extend(identities(figure));
    }
    Facts { lines: chosen.into_iter().map(|spans| lines(question, spans)).collect(), left_out }
}

/// In the question's order, with overlapping spans as one line.
fn lines(question: &str, mut spans: Vec<Range<usize>>) -> Vec<String> {
    // Half of a private value could not be masked afterwards.
    let private = if spans.is_empty() { Vec::new() } else { redaction::places(question) };
    for span in &mut spans {
        for value in &private {
            if value.start < span.end && span.start < value.end {
                *span = span.start.min(value.start)..span.end.max(value.end);
            }
        }
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    let words = |span: Range<usize>| single_spaced(&question[span]).replace("**", "");
    spans.into_iter().map(words).collect()
}

/// Source code that was pasted without a fence.
fn is_code(tokens: &[Token<'_>]) -> bool {
    let calls = tokens.windows(2).any(|pair| {
        pair[0].kind == Kind::Word
            && pair[1].kind == Kind::Open
            && !pair[1].spaced
            && !pair[0].text.ends_with(|c: char| c.is_ascii_digit())
            && pair[0].text.len() > 1
    });
    let assigns =
        tokens.iter().any(|token| token.kind == Kind::Equals || matches!(token.text, "==" | "<=" | ">=" | "!="));
    let ends_statement = tokens.before(tokens.len()).text == ";";
    let is_prose = tokens.iter().filter(|token| token.is("the a an of we our is are to at per")).count() >= 2
        || tokens.iter().any(|token| token.figure().is_some() && token.text.contains(['$', '£', '€', '%']));
    !is_prose
        && (calls
            || (assigns && (ends_statement || tokens.iter().any(|token| token.text.contains('_'))))
            || tokens.at(0).is("return let const var"))
}

/// The tokens that say what the figure at `at` is: its clause, cut short of any ask.
fn phrase(tokens: &[Token<'_>], at: usize) -> Range<usize> {
    let is_ask = tokens.before(tokens.len()).text == "?" || tokens[0].is(ASKING);
    let parts = |index: usize| {
        let token = tokens[index];
        matches!(token.kind, Kind::Comma | Kind::Stop) || (token.kind == Kind::Pause && token.text != ":")
    };
    let frames = |index: usize| {
        let token = tokens[index];
        token.is(ASKING)
            || (token.is(FIELDS) && index.abs_diff(at) > 3)
            || (is_ask && (token.is(QUESTION_OPENERS) || token.text == ":"))
    };
    let clause_start = |end: usize| {
        (at.saturating_sub(REACH + 8)..end)
            .rev()
            .take(REACH)
            .take_while(|&index| !parts(index) && !frames(index))
            .last()
            .unwrap_or(end)
    };
    let mut start = clause_start(at);
    let mut end =
        (at + 1..tokens.len()).take(REACH).take_while(|&index| !parts(index) && !frames(index)).last().unwrap_or(at)
            + 1;
    // "…, rising by 3% a year" means nothing alone.
    let leans = tokens[start].text.ends_with("ing")
        || tokens[start].is("up down or plus which for at with")
        || end - start <= 2;
    if leans && start >= 2 && tokens[start - 1].kind == Kind::Comma && !frames(start - 2) {
        start = clause_start(start - 1);
    }
    // "A 40-physician group is …" says all that it has to before its verb.
    if tokens.at(at + 1).kind == Kind::Dash && !tokens.at(at + 1).spaced && at - start <= 1 {
        end = (at + 3..end).find(|&index| tokens[index].is("is are was has have wants plans needs")).unwrap_or(end);
    }
    let is_loose = |token: Token<'_>| {
        token.is(JOINING)
            || matches!(token.kind, Kind::Open | Kind::Pause | Kind::Dash | Kind::Cell | Kind::Op(Op::Divide))
    };
    while start < at && (tokens[start].is("and but or so") || tokens[start].kind == Kind::Close) {
        start += 1;
    }
    while end > at + 1 && (is_loose(tokens[end - 1]) || tokens[end - 1].is("a an the of for in on our its their per")) {
        end -= 1;
    }
    start..end
}

fn stems(text: &str) -> HashSet<Stem> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 3).map(Stem::of).collect()
}

/// By the words that a fact shares with a seat's remit and sub-question, and by the kind of figure that it is.
fn suitability(figure: &Figure, tokens: &[Token<'_>], [remit, asked]: &[HashSet<Stem>; 2]) -> usize {
    let words = || tokens.iter().filter(|token| token.kind == Kind::Word && token.text.len() > 3 && !token.is(JOINING));
    let shared = |stems: &HashSet<Stem>| words().filter(|word| stems.contains(&Stem::of(word.text))).count();
    let says = |list: &str| words().any(|word| word.is(list));
    let (field, weight) = match figure.unit {
        Denomination::Money(_) => ("costs finance", 8),
        _ if figure.counts == Counts::Measure || says("patient patients trial dose aged mortality beds") => {
            ("clinical health", 5)
        }
        _ if says("notice liability terminate termination sued lawsuit clause statute deadline") => {
            ("legal contracts", 5)
        }
        _ => ("costs finance", 3),
    };
    let in_field = field.split(' ').any(|word| remit.contains(&Stem::of(word)));
    weight * usize::from(in_field) + 2 * shared(remit).min(2) + shared(asked).min(3)
}
