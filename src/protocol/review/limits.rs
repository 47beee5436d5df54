//! The token limits of a review's three kinds of call.

use crate::protocol::limits::RETOKENISED;

/// For the tags around one response or critique.
const WRAPPER: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct ReviewLimits {
    pub answer: usize,
    pub critique: usize,
    pub chair: usize,
}

impl ReviewLimits {
    /// What a call needs besides its instructions and the question, to read so many texts and write `reply`.
    pub fn context_for(self, answers: usize, critiques: usize, reply: usize) -> usize {
        ((answers * self.answer + critiques * self.critique) as f64 * RETOKENISED) as usize
            + (answers + critiques) * WRAPPER
            + reply
    }

    /// `thousandths` of the way from these limits to `most`.
    pub fn towards(self, most: Self, thousandths: usize) -> Self {
        let between = |least: usize, most: usize| least + most.saturating_sub(least) * thousandths / 1000;
        Self {
            answer: between(self.answer, most.answer),
            critique: between(self.critique, most.critique),
            chair: between(self.chair, most.chair),
        }
    }
}
