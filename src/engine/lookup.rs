//! Guesses a text's next tokens from what followed the same words earlier in it.

use std::collections::HashMap;

use llama_cpp_2::token::LlamaToken;

/// A longer match says no more than this one.
const LONGEST_MATCH: usize = 6;
/// A guess that is less likely than this, with those before it, pays on no device.
const LEAST_CHANCE: f64 = 0.04;
/// How often a match of each length foretells the next token in prose, before this text has shown its own rate.
const USUAL_RATE: [f64; LONGEST_MATCH] = [0.15, 0.35, 0.5, 0.6, 0.65, 0.8];
/// That expectation counts as this many guesses.
const USUAL_WEIGHT: f64 = 6.0;

/// What a guess rests on. Guesses alike in this are right about as often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Basis {
    length: usize,
    /// Whether the same words were also followed by something else.
    contested: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub token: LlamaToken,
    /// That this guess and all before it are right.
    pub chance: f64,
    basis: Basis,
}

/// One reply's record of guesses.
#[derive(Default)]
pub struct Lookup {
    right_and_made: HashMap<Basis, (f64, f64)>,
}

impl Lookup {
    pub fn guess(&self, mut text: Vec<LlamaToken>, most: usize) -> Vec<Guess> {
        let mut chance = 1.0;
        let next = || {
            let (token, basis) = follower(&text)?;
            let (right, made) = self.right_and_made.get(&basis).copied().unwrap_or_default();
            chance *= (right + USUAL_RATE[basis.length - 1] * USUAL_WEIGHT) / (made + USUAL_WEIGHT);
            text.push(token);
            (chance >= LEAST_CHANCE).then_some(Guess { token, chance, basis })
        };
        std::iter::from_fn(next).take(most).collect()
    }

    /// Compares guesses with what was written. It learns whether or not they were given to the model.
    pub fn learn(&mut self, guesses: &[Guess], written: impl IntoIterator<Item = LlamaToken>) {
        for (guess, token) in guesses.iter().zip(written) {
            let (right, made) = self.right_and_made.entry(guess.basis).or_default();
            *made += 1.0;
            if guess.token != token {
                return;
            }
            *right += 1.0;
        }
    }
}

/// The token that most often followed the longest earlier match of the text's end, and of those the latest.
fn follower(text: &[LlamaToken]) -> Option<(LlamaToken, Basis)> {
    let (last, earlier) = text.split_last()?;
    let (mut longest, mut followers) = (0, HashMap::<_, (usize, usize)>::new());
    for end in (0..earlier.len()).filter(|&end| earlier[end] == *last) {
        let pairs = text[..=end].iter().rev().zip(text.iter().rev());
        let length = pairs.take(LONGEST_MATCH).take_while(|(a, b)| a == b).count();
        if length > longest {
            longest = length;
            followers.clear();
        }
        if length == longest {
            let (count, latest) = followers.entry(text[end + 1]).or_default();
            (*count, *latest) = (*count + 1, end);
        }
    }
    let (token, _) = followers.iter().max_by_key(|(_, rank)| **rank)?;
    Some((*token, Basis { length: longest, contested: followers.len() > 1 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<LlamaToken> {
        text.bytes().map(|byte| LlamaToken(byte.into())).collect()
    }

    fn guessed(lookup: &Lookup, text: &str) -> String {
        lookup.guess(tokens(text), 3).iter().map(|guess| char::from(guess.token.0 as u8)).collect()
    }

    #[test]
    fn the_longest_match_is_continued_and_then_the_commonest() {
        assert_eq!(guessed(&Lookup::default(), "xabc123 bc456 abc"), "123");
        assert_eq!(guessed(&Lookup::default(), "1abcXYZ 2abcXYZ 3abcPQR 4abc"), "XYZ");
        assert_eq!(guessed(&Lookup::default(), "abc"), "");
    }

    #[test]
    fn guesses_that_keep_failing_stop() {
        let mut lookup = Lookup::default();
        let guesses = lookup.guess(tokens("abc123 abc"), 3);
        (0..100).for_each(|_| lookup.learn(&guesses, tokens("9")));
        assert_eq!(guessed(&lookup, "abc123 abc"), "");
    }
}
