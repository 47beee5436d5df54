//! Default token limits.

pub const PLAN: usize = 1024;
pub const SUB_QUESTION: usize = 192;
pub const SEAT: usize = 1536;
pub const ANSWER: usize = 2048;

/// A reader's tokens allowed for each of a writer's, since their tokenizers differ.
pub const RETOKENISED: f64 = 1.15;

/// No limit is lowered below this to make room. A question that would need it is refused.
pub const SHORTEST: usize = 96;

/// For the tags that a question gains when something is put before it.
pub const QUESTION_TAGS: usize = 16;

/// The length to ask for, so that a model which runs over it still ends within `tokens`.
pub fn words(tokens: usize) -> usize {
    tokens.div_ceil(2)
}
