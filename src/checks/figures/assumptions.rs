//! Finds the figures that a text labels as assumed.

use crate::checks::parse::{Kind, LineKind, Peek, Sentence, Token};

const LABELS: &str = "assume assumes assumed assumption assumptions suppose hypothetical hypothetically illustrative \
    modeled modelled placeholder notional";
/// These reach only to the end of their clause.
const CLAUSE_LABELS: &str = "assuming supposing if e.g say";

/// Their indices.
pub fn assumed(sentences: &[Sentence<'_>]) -> Vec<usize> {
    let (mut assumed, mut under_heading) = (Vec::new(), false);
    for sentence in sentences {
        let is_heading = sentence.figures.is_empty() && sentence.tokens.len() <= 12;
        let labels = sentence.tokens.iter().any(|token| token.is("assumption assumptions assume"));
        let opens_another = sentence.block == LineKind::Heading
            || (is_heading && sentence.tokens.before(sentence.tokens.len()).text == ":");
        if is_heading && labels {
            under_heading = true;
        } else if opens_another || sentence.block == LineKind::Prose {
            under_heading = false;
        }
        if under_heading {
            assumed.extend(sentence.figures.clone())
        } else {
            in_sentence(&sentence.tokens, &mut assumed)
        }
    }
    assumed
}

/// A label that is in force.
struct Scope {
    depth: usize,
    ends_with_clause: bool,
    has_figure: bool,
}

fn in_sentence(tokens: &[Token<'_>], assumed: &mut Vec<usize>) {
    let (mut scope, mut depth, mut latest) = (None::<Scope>, 0_usize, None);
    for (at, token) in tokens.iter().enumerate() {
        let next = tokens.at(at + 1);
        match token.kind {
            Kind::Open => depth += 1,
            Kind::Close => {
                depth = depth.saturating_sub(1);
                scope.take_if(|scope| scope.depth > depth);
            }
            Kind::Comma if next.figure().is_none() && !next.is("and a an") => {
                scope.take_if(|scope| scope.ends_with_clause && scope.has_figure && scope.depth == depth);
            }
            Kind::Figure(index) => {
                latest = Some((at, index));
                if let Some(scope) = &mut scope {
                    scope.has_figure = true;
                    assumed.push(index);
                }
            }
            _ if token.is(LABELS) => {
                scope = Some(Scope { depth, ends_with_clause: false, has_figure: false });
                // "$500 (assumed)" labels what came before, but "$500, which assumes…" does not.
                let looks_back = !token.is("assume assumes suppose") && !next.is("at");
                assumed
                    .extend(latest.filter(|(figure_at, _)| looks_back && at - figure_at <= 9).map(|(_, index)| index));
            }
            _ if token.is(CLAUSE_LABELS)
                && scope.is_none()
                && (!token.is("say") || tokens.before(at).is("let's us")) =>
            {
                scope = Some(Scope { depth, ends_with_clause: true, has_figure: false });
            }
            _ => {}
        }
    }
}
