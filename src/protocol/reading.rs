//! Gives a model the whole of the user's documents: as they are if they fit, and otherwise as notes on every part.

use std::{collections::BTreeSet, ops::Range};

use anyhow::Result;

use super::{
    Deliberation, Next,
    limits::{self, RETOKENISED},
    writing::quoted,
};
use crate::{
    documents,
    domain::{Council, Demand, Message, PassageId, Phase, Request, Speaker, Weight},
    refuse,
};

const READER: &str = "reader";
/// Models attend less well to a longer part, and take longer over each token of it.
const LONGEST_PART: usize = 6000;
/// The limits on one part's notes. Notes that are still too long together are read in parts again.
const SHORTEST_NOTES: usize = 192;
const LONGEST_NOTES: usize = 768;
/// For the tags and the label around notes.
const WRAPPER: usize = 48;

/// Who reads the parts, and the tokens that the outcome may take.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub reader: &'a Speaker,
    pub budget: usize,
    /// Those who will be given it, whose tokenizers may differ. The highest count stands.
    pub council: Option<&'a Council>,
}

/// A passage or notes, ready to be quoted.
struct Block {
    text: String,
    tokens: usize,
    /// Counted through all the documents.
    passages: Range<usize>,
}

impl Deliberation<'_> {
    /// Sets the `material` of the calls that follow, or gives the round that must come first.
    pub(super) fn read_documents(&mut self, reading: Reading<'_>) -> Result<Option<Next>> {
        let ids: Vec<_> = PassageId::all(&self.run.settings.documents).collect();
        let mut blocks = self.passage_blocks(reading, usize::MAX)?;
        self.seen.extend(&ids);
        for level in 1.. {
            if total(&blocks) <= reading.budget {
                break;
            }
            let parts = self.part_requests(reading, &blocks, level)?;
            let calls = match self.calls(parts.iter().map(|(request, _)| request.clone())) {
                Ok(calls) => calls,
                Err(round) => return Ok(Some(round)),
            };
            if level == 1 {
                let count = parts.len();
                self.notes.push(format!(
                    "The documents were too long to take at once. They were read in {count} parts, and the answer \
                     rests on notes of each."
                ));
            }
            let before = total(&std::mem::take(&mut blocks));
            for ((_, passages), call) in parts.into_iter().zip(calls) {
                let place = documents::describe(&self.run.settings.documents, ids[passages.clone()].iter().copied());
                match call.usable() {
                    Ok(notes) => {
                        self.note_cuts("The reader's", call);
                        blocks.push(self.block(reading, quoted("notes", &[("on", &place)], notes), passages)?);
                    }
                    Err(cause) => {
                        self.warn(
                            Weight::Missing,
                            format!("This answer leaves out {place}, since reading failed: {cause}"),
                        );
                        ids[passages].iter().for_each(|id| _ = self.seen.remove(id));
                    }
                }
            }
            if blocks.is_empty() || total(&blocks) >= before {
                return Ok(Some(Next::Failed("the reader gave no notes that are shorter than the documents".into())));
            }
        }
        self.material = blocks.into_iter().map(|block| block.text).collect();
        Ok(None)
    }

    /// The rounds of reading ahead. Sets `material` to text of the most that they can leave.
    pub(super) fn forecast_reading(&mut self, reading: Reading<'_>) -> Result<Vec<Vec<Demand>>> {
        // No later part needs more than the first few do, and a plan may never ask for them to be read.
        let (blocks, mut rounds) = (self.passage_blocks(reading, reading.budget + 2 * LONGEST_PART)?, Vec::new());
        if total(&blocks) > reading.budget {
            let parts = self.part_requests(reading, &blocks, 1)?;
            rounds.push(parts.iter().map(|(request, _)| self.demand(request)).collect::<Result<_>>()?);
        }
        let fitting = split(&blocks, reading.budget).next().filter(|first| total(first) <= reading.budget);
        self.material = fitting.into_iter().flatten().map(|block| block.text.clone()).collect();
        Ok(rounds)
    }

    /// From the first, until they have over `enough` tokens.
    fn passage_blocks(&self, reading: Reading<'_>, enough: usize) -> Result<Vec<Block>> {
        let (mut blocks, mut tokens) = (Vec::new(), 0);
        for (index, id) in PassageId::all(&self.run.settings.documents).enumerate() {
            if tokens > enough {
                break;
            }
            blocks.push(self.block(reading, self.quoted_passage(id), index..index + 1)?);
            tokens += blocks[index].tokens;
        }
        Ok(blocks)
    }

    fn block(&self, reading: Reading<'_>, text: String, passages: Range<usize>) -> Result<Block> {
        let members = reading.council.iter().flat_map(|council| &council.members).map(|member| &member.speaker);
        let models: BTreeSet<_> = members.chain([reading.reader]).map(|speaker| &speaker.model).collect();
        let tokens = models.into_iter().try_fold(0, |most, model| anyhow::Ok(self.tokens(model, &text)?.max(most)))?;
        Ok(Block { text, tokens, passages })
    }

    /// A call for each part of `blocks`, with the passages that it covers.
    fn part_requests(
        &self,
        reading: Reading<'_>,
        blocks: &[Block],
        level: usize,
    ) -> Result<Vec<(Request, Range<usize>)>> {
        let Reading { reader, budget, .. } = reading;
        let messages = |part: &[Block], limit: usize| {
            let texts = part.iter().map(|block| block.text.clone()).chain(self.asked());
            let length = format!("Write at most {} words.", limits::words(limit));
            Message::pair(&self.run.settings.prompts.read, &texts.chain([length]).collect::<Vec<_>>().join("\n\n"))
        };
        let shortest = self.wanted(SHORTEST_NOTES).min(SHORTEST_NOTES);
        let largest = blocks.iter().map(|block| block.tokens).max().unwrap_or(0);
        // Each part must hold the notes of three, or reading again would not shorten them.
        let least = (4 * (shortest + WRAPPER)).max(largest * 5 / 4 + shortest);
        let room = self.room_after(&reader.model, &messages(&[], LONGEST_NOTES), least)?;
        if budget < shortest + 2 * WRAPPER {
            refuse!("{} has no room for the documents beside the question; raise its `context`", reader.model);
        }
        let longest = self.wanted(LONGEST_NOTES).min(LONGEST_NOTES).min(room / 5).max(shortest);
        let parts: Vec<_> = split(blocks, (room - longest).min(LONGEST_PART)).collect();
        let share = ((budget / parts.len()).saturating_sub(WRAPPER) as f64 / RETOKENISED) as usize;
        let limit = share.clamp(shortest, longest);
        let request = |(part, number): (&[Block], usize)| {
            let request = self.request(Phase::Read, READER, reader, messages(part, limit), limit);
            let passages = part[0].passages.start..part[part.len() - 1].passages.end;
            (self.keyed(format!("read#{level}.{number}"), request), passages)
        };
        Ok(parts.into_iter().zip(1..).map(request).collect())
    }
}

fn total(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| block.tokens).sum()
}

/// Runs of blocks of up to `most` tokens. A larger block is a run by itself.
fn split(mut blocks: &[Block], most: usize) -> impl Iterator<Item = &[Block]> {
    std::iter::from_fn(move || {
        let mut sum = 0;
        let fitting = blocks.iter().take_while(|block| {
            sum += block.tokens;
            sum <= most
        });
        let count = fitting.count().max(1);
        blocks.split_off(..count)
    })
}
