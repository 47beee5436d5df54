//! Notices a model that repeats itself without end.

use llama_cpp_2::token::LlamaToken;

const LONGEST_PERIOD: usize = 256;
/// A loop is the same tokens four times running, and at least this many repeated.
/// Rules and rows of zeros in tables are shorter, and similar rows are not the same tokens.
const SHORTEST_LOOP: usize = 128;

pub struct LoopDetector {
    history: Vec<LlamaToken>,
    /// For each period, how many of the latest tokens equal the one that far back.
    streaks: [usize; LONGEST_PERIOD],
}

impl Default for LoopDetector {
    fn default() -> Self {
        Self { history: Vec::new(), streaks: [0; LONGEST_PERIOD] }
    }
}

impl LoopDetector {
    /// Adds a token, and says whether the text is now looping.
    pub fn push(&mut self, token: LlamaToken) -> bool {
        let mut looping = false;
        for (period, (earlier, streak)) in (1..).zip(self.history.iter().rev().zip(&mut self.streaks)) {
            *streak = if *earlier == token { *streak + 1 } else { 0 };
            looping |= *streak >= SHORTEST_LOOP.max(3 * period);
        }
        self.history.push(token);
        looping
    }
}
