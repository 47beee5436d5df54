//! Prompts that the next round will continue. They hold the user's text, so they stay in memory.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::context::{Context, common_length};

#[derive(Default)]
pub struct Carried(Mutex<Vec<Prompt>>);

struct Prompt {
    file: usize,
    tokens: Vec<LlamaToken>,
    state: Vec<u8>,
    from_this_round: bool,
}

impl Carried {
    fn prompts(&self) -> MutexGuard<'_, Vec<Prompt>> {
        self.0.lock().expect("carrying does not panic")
    }

    pub fn bytes(&self) -> u64 {
        self.prompts().iter().map(|prompt| prompt.state.len() as u64).sum()
    }

    pub fn keep(&self, file: usize, context: &Context<'_>, place: usize) {
        let (tokens, state) = (context.tokens(place).into(), context.state(place));
        self.prompts().push(Prompt { file, tokens, state, from_this_round: true });
    }

    /// How much of `wanted` is kept.
    pub fn length(&self, file: usize, wanted: &[LlamaToken]) -> usize {
        closest(&self.prompts(), file, wanted).map_or(0, |(length, _)| length)
    }

    /// Gives an empty sequence the longest kept start of `wanted`, if that is over `least` tokens.
    pub fn resume(
        &self,
        file: usize,
        context: &mut Context<'_>,
        place: usize,
        wanted: &[LlamaToken],
        least: usize,
    ) -> Result<()> {
        match closest(&self.prompts(), file, wanted).filter(|(length, _)| *length > least) {
            Some((length, prompt)) if context.restore(place, &prompt.tokens, &prompt.state) => {
                context.rewind(place, length)
            }
            _ => Ok(()),
        }
    }

    /// Drops those that this round could have used.
    pub fn end_round(&self) {
        self.prompts().retain_mut(|prompt| std::mem::take(&mut prompt.from_this_round));
    }

    pub fn clear(&self) {
        self.prompts().clear();
    }
}

fn closest<'a>(prompts: &'a [Prompt], file: usize, wanted: &[LlamaToken]) -> Option<(usize, &'a Prompt)> {
    let own = prompts.iter().filter(|prompt| prompt.file == file);
    own.map(|prompt| (common_length(&prompt.tokens, wanted), prompt)).max_by_key(|(length, _)| *length)
}
