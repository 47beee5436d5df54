//! Finds the figures that a text labels as assumed. What it concludes from them is a result, and is not among them.

use crate::checks::parse::{Kind, LineKind, Peek, Sentence, Token};

/// These label the rest of their clause.
const LABELS: &str = "assume assumes assuming suppose supposing if e.g";
/// These may also follow their figure, as in `$500 (assumed)`.
const TRAILING_LABELS: &str = "assumed assumption hypothetical hypothetically illustrative modeled modelled \
    placeholder notional";
/// With these, a text speaks of assumptions that it made elsewhere.
const REFERRING: &str = "these those this that above under based given with";
/// These begin what follows from an assumption.
const CONCLUDING: &str = "so then therefore thus hence giving gives yielding yields resulting would will";

/// Their indices.
pub fn assumed(sentences: &[Sentence<'_>]) -> Vec<usize> {
    let (mut assumed, mut under_heading) = (Vec::new(), false);
    for sentence in sentences {
        let says = |words| sentence.tokens.iter().any(|token| token.is(words));
        let is_heading = sentence.figures.is_empty() && sentence.tokens.len() <= 12;
        let opens_another = sentence.block == LineKind::Heading
            || (is_heading && sentence.tokens.before(sentence.tokens.len()).text == ":");
        if is_heading && says("assumption assumptions assume") && !says(REFERRING) {
            under_heading = true;
        } else if opens_another || sentence.block == LineKind::Prose {
            under_heading = false;
        }
        in_sentence(&sentence.tokens, under_heading, &mut assumed);
    }
    assumed
}

/// A label that is in force.
struct Scope {
    start: usize,
    depth: usize,
    has_figure: bool,
}

fn in_sentence(tokens: &[Token<'_>], is_labelled: bool, assumed: &mut Vec<usize>) {
    let mut scope = is_labelled.then_some(Scope { start: 0, depth: 0, has_figure: false });
    let (mut depth, mut latest) = (0_usize, None);
    for (at, token) in tokens.iter().enumerate() {
        let (next, ahead) = (tokens.at(at + 1), || tokens[at + 1..].iter().take(40));
        match token.kind {
            Kind::Open => depth += 1,
            Kind::Close => {
                depth = depth.saturating_sub(1);
                scope.take_if(|scope| scope.depth > depth);
            }
            Kind::Comma => {
                let lists = next.figure().is_some() || next.is("a an");
                let goes_on =
                    next.is("and") || (lists && ahead().any(|later| later.kind == Kind::Comma || later.is("and")));
                scope.take_if(|scope| !is_labelled && !goes_on && scope.depth == depth && at > scope.start + 1);
            }
            Kind::Figure(index) => {
                latest = Some((at, index));
                if let Some(scope) = &mut scope {
                    scope.has_figure = true;
                    assumed.push(index);
                }
            }
            _ if token.is(CONCLUDING) || matches!(token.kind, Kind::Equals | Kind::Arrow) => {
                scope.take_if(|scope| scope.has_figure);
            }
            _ if token.is(LABELS) || (token.is("say") && tokens.before(at).is("let's us")) => {
                scope = scope.or(Some(Scope { start: at, depth, has_figure: false }));
            }
            _ if token.is(TRAILING_LABELS) || (token.is("assumptions") && !tokens.before(at).is(REFERRING)) => {
                scope = scope.or(Some(Scope { start: at, depth, has_figure: false }));
                let is_about = |(figure, _): &(usize, usize)| {
                    at - figure <= 9
                        && !next.is("at")
                        && !tokens[*figure..at].iter().any(|word| word.is("under based given with"))
                };
                assumed.extend(latest.filter(is_about).map(|(_, index)| index));
            }
            _ => {}
        }
    }
}
