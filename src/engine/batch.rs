//! Runs the calls that share a model: first their prompts, then all their replies together.

use std::time::Instant;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{
    carried::Carried,
    context::{Context, common_length},
    sequence::Sequence,
    snapshots::Snapshots,
    speculation::Speculator,
};
use crate::domain::{Cancel, Event, Sink};

/// What a batch may use to go faster. The default is nothing.
#[derive(Default)]
pub struct Aids<'a> {
    pub snapshots: Option<Snapshots>,
    /// With the number of this model's file.
    pub carried: Option<(&'a Carried, usize)>,
    pub speculator: Option<Speculator<'a>>,
    /// Tokens that a grammar forces are read together.
    pub forcing: bool,
}

/// An unfinished sequence, and its place in the context.
pub struct Live<'chat> {
    pub place: usize,
    pub sequence: Sequence<'chat>,
}

pub struct Batch<'a, 'model, 'chat> {
    pub context: Context<'model>,
    pub aids: Aids<'model>,
    pub live: &'a mut Vec<Live<'chat>>,
    pub cancel: &'a Cancel,
    pub sink: Sink<'a>,
}

/// Emits one `Finished` for each sequence, whatever happens.
pub fn run<'a>(means: Result<(Context<'a>, Aids<'a>)>, sequences: Vec<Sequence<'_>>, cancel: &Cancel, sink: Sink<'_>) {
    let mut live: Vec<_> =
        sequences.into_iter().enumerate().map(|(place, sequence)| Live { place, sequence }).collect();
    let outcome = means.and_then(|(context, aids)| Batch { context, aids, live: &mut live, cancel, sink }.run());
    for Live { mut sequence, .. } in live {
        if let Some(error) = outcome.as_ref().err().filter(|_| !cancel.is_set() && !sequence.is_stopped()) {
            sequence.fail(error);
        }
        sink(sequence.progress());
        sink(Event::Finished(Box::new(sequence.finish())));
    }
}

impl Batch<'_, '_, '_> {
    fn run(&mut self) -> Result<()> {
        self.prefill()?;
        let started = Instant::now();
        while self.retire()? && !self.cancel.is_set() {
            self.step()?;
            self.live.iter_mut().for_each(|live| live.sequence.call.seconds.decode = started.elapsed().as_secs_f64());
        }
        Ok(())
    }

    /// One pass over the weights, for what each sequence has unread and what is guessed to follow it.
    fn step(&mut self) -> Result<()> {
        let drafts = match &mut self.aids.speculator {
            Some(speculator) => speculator.draft(&mut self.context, self.live, self.cancel)?,
            None => vec![Vec::new(); self.live.len()],
        };
        let most = if self.aids.forcing { self.context.room() / self.live.len() } else { 1 };
        let mut rows = Vec::new();
        for (Live { place, sequence }, draft) in self.live.iter_mut().zip(&drafts) {
            let mut tokens: Vec<_> = sequence.unread.drain(..sequence.unread.len().min(most)).collect();
            let outputs = if sequence.unread.is_empty() { 1 + draft.len() } else { 0 };
            tokens.extend(draft.iter().filter(|_| outputs > 0));
            rows.push(Some(self.context.queue(*place, &tokens, outputs)?).filter(|_| outputs > 0));
        }
        self.context.pass()?;

        let share = 1.0 / self.live.len() as f64;
        for (index, (live, (draft, row))) in self.live.iter_mut().zip(drafts.iter().zip(rows)).enumerate() {
            live.sequence.call.work.passes += share;
            let Some(row) = row else { continue };
            let accepted = advance(&mut self.context, live, draft, row)?;
            if let Some(speculator) = &mut self.aids.speculator {
                speculator.learn(index, &self.context, live, draft.len(), accepted);
            }
            (self.sink)(live.sequence.progress());
        }
        Ok(())
    }

    /// Reports the sequences that have stopped or been withdrawn, and frees their cache. Returns whether any remain.
    fn retire(&mut self) -> Result<bool> {
        for Live { place, mut sequence } in
            self.live.extract_if(.., |live| live.sequence.is_stopped() || live.sequence.withdrawn.is_set())
        {
            (self.sink)(sequence.progress());
            (self.sink)(Event::Finished(Box::new(sequence.finish())));
            self.context.rewind(place, 0)?;
        }
        Ok(!self.live.is_empty())
    }
}

/// Lets a sequence pick from `row`, and from the later rows for as long as it writes what `draft` guessed.
/// The wrong guesses are forgotten. Returns how many were right.
fn advance(context: &mut Context<'_>, live: &mut Live<'_>, draft: &[LlamaToken], row: i32) -> Result<usize> {
    let (Live { place, sequence }, mut accepted) = (live, 0);
    while sequence.unread.is_empty() && !sequence.is_stopped() {
        sequence.advance(context.logits(row + accepted as i32));
        let foreseen = common_length(&sequence.unread, &draft[accepted..]);
        sequence.unread.drain(..foreseen);
        accepted += foreseen;
    }
    context.rewind(*place, context.tokens(*place).len() - (draft.len() - accepted))?;
    sequence.call.work.drafted += draft.len();
    sequence.call.work.accepted += accepted;
    Ok(accepted)
}
