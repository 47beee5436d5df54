//! Gives a model the whole of the user's documents: as they are if they fit, and otherwise by map-reduce, as notes on
//! every part.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Result, anyhow};

use super::{
    limits::{self, RETOKENISED},
    markup::quoted,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    documents,
    domain::{ContextEstimate, Message, PassageId, Phase, Request, Speaker, Weight},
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
pub struct ReadingBudget<'a> {
    reader: &'a Speaker,
    tokens: usize,
}

/// A passage or notes, ready to be quoted.
struct Excerpt {
    text: String,
    tokens: usize,
    /// Counted through all the documents.
    passages: Range<usize>,
}

impl<'a> ProtocolState<'a> {
    /// None unless this call is the first to be given the documents whole.
    pub(super) fn reading_budget(&self, slot: &Slot<'a>) -> Result<Option<ReadingBudget<'a>>> {
        let (reader, tokens) = match slot.key.phase() {
            Phase::Single if self.run.settings.is_lead_first() => return Ok(None),
            Phase::Direct | Phase::Single => (slot.speaker, self.single_material_tokens(slot)?),
            Phase::Answer => (&self.council()?.chairman, self.review_material_tokens()?),
            _ => return Ok(None),
        };
        Ok(Some(ReadingBudget { reader, tokens }))
    }

    /// Sets the `material` of the calls that follow.
    pub(super) fn read_documents(&mut self, reading: ReadingBudget<'_>) -> Result<(), Halt> {
        let ids: Vec<_> = PassageId::all(&self.run.settings.documents).collect();
        let mut excerpts = self.passage_excerpts(reading, usize::MAX)?;
        self.seen.extend(&ids);
        for level in 1.. {
            if total(&excerpts) <= reading.tokens {
                break;
            }
            let parts = self.part_requests(reading, &excerpts, level)?;
            let calls = self.calls(parts.iter().map(|(request, _)| request.clone()))?;
            if level == 1 {
                let count = parts.len();
                self.decision.notes.push(format!(
                    "The documents were too long to take at once. They were read in {count} parts, and the answer \
                     rests on notes of each."
                ));
            }
            let before = total(&std::mem::take(&mut excerpts));
            for ((_, passages), call) in parts.into_iter().zip(calls) {
                let place = documents::describe(&self.run.settings.documents, ids[passages.clone()].iter().copied());
                match call.usable() {
                    Ok(notes) => {
                        self.note_cuts("The reader's", call);
                        excerpts.push(self.excerpt(reading, quoted("notes", &[("on", &place)], notes), passages)?);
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
            if excerpts.is_empty() || total(&excerpts) >= before {
                return Err(anyhow!("the reader gave no notes that are shorter than the documents").into());
            }
        }
        self.material = excerpts.into_iter().map(|excerpt| excerpt.text).collect();
        Ok(())
    }

    /// The rounds of reading ahead. Sets `material` to text of the most that they can leave.
    pub(super) fn forecast_reading(&mut self, reading: ReadingBudget<'_>) -> Result<Vec<Vec<ContextEstimate>>> {
        // No later part needs more than the first few do, and a plan may never ask for them to be read.
        let (excerpts, mut rounds) = (self.passage_excerpts(reading, reading.tokens + 2 * LONGEST_PART)?, Vec::new());
        if total(&excerpts) > reading.tokens {
            let parts = self.part_requests(reading, &excerpts, 1)?;
            rounds.push(parts.iter().map(|(request, _)| self.estimate(request)).collect::<Result<_>>()?);
        }
        let fitting = split(&excerpts, reading.tokens).next().filter(|first| total(first) <= reading.tokens);
        self.material = fitting.into_iter().flatten().map(|excerpt| excerpt.text.clone()).collect();
        Ok(rounds)
    }

    /// From the first, until they have over `enough` tokens.
    fn passage_excerpts(&self, reading: ReadingBudget<'_>, enough: usize) -> Result<Vec<Excerpt>> {
        let (mut excerpts, mut tokens) = (Vec::new(), 0);
        for (index, id) in PassageId::all(&self.run.settings.documents).enumerate() {
            if tokens > enough {
                break;
            }
            excerpts.push(self.excerpt(reading, self.quoted_passage(id), index..index + 1)?);
            tokens += excerpts[index].tokens;
        }
        Ok(excerpts)
    }

    fn excerpt(&self, reading: ReadingBudget<'_>, text: String, passages: Range<usize>) -> Result<Excerpt> {
        // The members' tokenizers may differ, and the highest count stands.
        let members = self.round(Phase::Answer).into_iter().map(|slot| slot.speaker);
        let models: BTreeSet<_> = members.chain([reading.reader]).map(|speaker| &speaker.model).collect();
        let tokens = models.into_iter().try_fold(0, |most, model| anyhow::Ok(self.tokens(model, &text)?.max(most)))?;
        Ok(Excerpt { text, tokens, passages })
    }

    /// A call for each part of `excerpts`, with the passages that it covers.
    fn part_requests(
        &self,
        reading: ReadingBudget<'_>,
        excerpts: &[Excerpt],
        level: usize,
    ) -> Result<Vec<(Request, Range<usize>)>> {
        let ReadingBudget { reader, tokens: budget } = reading;
        let slot = Slot::new(Phase::Read, READER, reader, &self.run.settings.prompts.read);
        let messages = |part: &[Excerpt], limit: usize| {
            let texts = part.iter().map(|excerpt| excerpt.text.clone()).chain(self.asked());
            let length = format!("Write at most {} words.", limits::words(limit));
            Message::pair(slot.prompt, &texts.chain([length]).collect::<Vec<_>>().join("\n\n"))
        };
        let shortest = self.wanted(SHORTEST_NOTES).min(SHORTEST_NOTES);
        let largest = excerpts.iter().map(|excerpt| excerpt.tokens).max().unwrap_or(0);
        // Each part must hold the notes of three, or reading again would not shorten them.
        let least = (4 * (shortest + WRAPPER)).max(largest * 5 / 4 + shortest);
        let room = self.room_after(&reader.model, &messages(&[], LONGEST_NOTES), least)?;
        if budget < shortest + 2 * WRAPPER {
            refuse!("{} has no room for the documents beside the question; raise its `context`", reader.model);
        }
        let longest = self.wanted(LONGEST_NOTES).min(LONGEST_NOTES).min(room / 5).max(shortest);
        let parts: Vec<_> = split(excerpts, (room - longest).min(LONGEST_PART)).collect();
        let share = ((budget / parts.len()).saturating_sub(WRAPPER) as f64 / RETOKENISED) as usize;
        let limit = share.clamp(shortest, longest);
        let request = |(part, number): (&[Excerpt], usize)| {
            let request = self.request(&slot, &messages(part, limit)[1].content, limit);
            let passages = part[0].passages.start..part[part.len() - 1].passages.end;
            (self.keyed(slot.key.with_part(&[level, number]), request), passages)
        };
        Ok(parts.into_iter().zip(1..).map(request).collect())
    }
}

fn total(excerpts: &[Excerpt]) -> usize {
    excerpts.iter().map(|excerpt| excerpt.tokens).sum()
}

/// Runs of blocks of up to `most` tokens. A larger block is a run by itself.
fn split(mut excerpts: &[Excerpt], most: usize) -> impl Iterator<Item = &[Excerpt]> {
    std::iter::from_fn(move || {
        let mut sum = 0;
        let fitting = excerpts.iter().take_while(|excerpt| {
            sum += excerpt.tokens;
            sum <= most
        });
        let count = fitting.count().max(1);
        excerpts.split_off(..count)
    })
}
