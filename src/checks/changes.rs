//! The figures that a follow-up's answer gives differently from the answer before it.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::parse::{Figure, Kind, ParsedText, Sentence, Stem, Token, Usage};
use crate::domain::Run;

/// Words that name no figure.
const FILLERS: &str = "a an the of is are be was were will would to at by for in on and or so it its this that with \
    then now new old revised updated becomes become comes equals about approximately you your we our calculated as";
const LONGEST_NAME: usize = 5;

/// A figure with the words that name it.
struct NamedFigure {
    name: String,
    stems: HashSet<Stem>,
    figure: Figure,
    /// The figures of the calculation that gives it.
    operands: Vec<f64>,
}

/// A note with each figure before and after, if the question has a figure of its own or supposes something.
pub fn changed_figures(run: &Run) -> Option<String> {
    let (before, after) = (&run.settings.earlier.as_ref()?.answer, run.answer.as_ref()?);
    let supposes = crate::regex!(r"(?i-u)[0-9]|\b(?:if|assum|suppos|instead|doubl|halv|half)").is_match(&run.question);
    let changes = if supposes { changes(before, after) } else { Vec::new() };
    (!changes.is_empty()).then(|| format!("Changed from the last answer: {}.", changes.join("; ")))
}

fn changes(before: &str, after: &str) -> Vec<String> {
    let (old, new) = (named_figures(before), named_figures(after));
    let mut changes = IndexMap::new();
    // A figure that the last answer had is only being repeated.
    for now in new.iter().filter(|now| !old.iter().any(|then| then.figure.low == now.figure.low)) {
        let alike = old.iter().map(|then| (then.likeness(now), then)).filter(|(likeness, _)| *likeness > 0.5);
        if let Some((_, then)) = alike.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let (was, is) = (&before[then.figure.at.clone()], &after[now.figure.at.clone()]);
            let name =
                [&then.name, &now.name].into_iter().find(|name| !name.is_empty()).map_or("a result", |name| name);
            changes.entry(now.figure.low.to_bits()).or_insert_with(|| format!("{name}, {was} → {is}"));
        }
    }
    changes.into_values().collect()
}

impl NamedFigure {
    /// From 0 up: the share of words in common, with half the share of operands, or with no names, that share alone.
    fn likeness(&self, other: &Self) -> f64 {
        let share = |shared: usize, all: usize| shared as f64 / all.max(1) as f64;
        let words = share(self.stems.intersection(&other.stems).count(), self.stems.union(&other.stems).count());
        let same = self.operands.iter().zip(&other.operands).filter(|(own, other)| own == other).count();
        let operands = share(same + usize::from(same > 0), self.operands.len().max(other.operands.len()));
        let periods = self.figure.period.zip(other.figure.period);
        if self.figure.unit != other.figure.unit || periods.is_some_and(|(own, other)| own != other) {
            0.0
        } else if self.stems.is_empty() || other.stems.is_empty() {
            operands
        } else {
            words + operands / 2.0
        }
    }
}

fn named_figures(text: &str) -> Vec<NamedFigure> {
    let parsed = ParsedText::of(text);
    let all = parsed.sentences.iter().flat_map(|sentence| in_sentence(sentence, &parsed.figures));
    all.filter(|named| named.figure.role == Usage::Quantity).collect()
}

/// A calculation's result goes by the words before the calculation, and any other figure by the words before it.
fn in_sentence(Sentence { tokens, .. }: &Sentence<'_>, figures: &[Figure]) -> Vec<NamedFigure> {
    let figure_of = |token: &Token<'_>| token.figure().map(|index| &figures[index]);
    let named = |words: &[Token<'_>], figure: &Figure, operands| {
        let words: Vec<_> =
            words.iter().filter(|word| word.kind == Kind::Word && !word.is(FILLERS)).map(|word| word.text).collect();
        let words = &words[words.len().saturating_sub(LONGEST_NAME)..];
        let stems = words.iter().map(|word| Stem::of(word)).collect();
        NamedFigure { name: words.join(" "), stems, figure: figure.clone(), operands }
    };
    let is_equals = |token: &Token<'_>| matches!(token.text, "=" | "≈");
    let first = tokens.iter().position(|token| token.figure().is_some()).unwrap_or(tokens.len());
    match tokens.iter().rposition(is_equals).filter(|equals| *equals > first) {
        Some(equals) => {
            let name = tokens[..first].split(is_equals).next().unwrap_or_default();
            let operands = tokens[..equals].iter().filter_map(figure_of).map(|operand| operand.low).collect();
            Vec::from_iter(tokens[equals..].iter().find_map(figure_of).map(|result| named(name, result, operands)))
        }
        None => {
            let stretches = tokens.split_inclusive(|token| token.figure().is_some());
            stretches.filter_map(|words| Some(named(words, figure_of(words.last()?)?, Vec::new()))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::changes;

    #[test]
    fn figures_are_paired_by_their_names_or_their_working() {
        let before = "The monthly rent is $4,000.\n\n- Annual rent: $4,000 × 12 = $48,000\n- Deposit: $8,000\n\n5 × $48,000 = $240,000";
        let after = "The new monthly rent is $4,500, up from $4,000.\n\nAnnual rent = $4,500 × 12 = $54,000\n\n\
            5 × $54,000 = $270,000\n\nThe deposit is $8,000. Parking costs $85.";
        let expected =
            ["monthly rent, $4,000 → $4,500", "Annual rent, $48,000 → $54,000", "a result, $240,000 → $270,000"];
        assert_eq!(changes(before, after), expected);
    }
}
