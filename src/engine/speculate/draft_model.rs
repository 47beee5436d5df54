//! Drafting with a small model. It reads and writes bytes, so its vocabulary need not be its target's.

use std::collections::{HashMap, hash_map::Entry};

use anyhow::{Context as _, Result};
use llama_cpp_2::token::LlamaToken;

use crate::{
    domain::{Cancel, Message},
    engine::{
        llama::{
            context::{Context, ContextSize, common_prefix_len},
            logits::likeliest,
        },
        model::prompt::PromptEncoder,
    },
    regex,
};

/// With more sequences than this, a pass has little width to spare.
const MOST_SEQUENCES: usize = 4;
/// The most tokens that it reads of one conversation. N-grams still draft from all of it.
const WINDOW: usize = 3072;
/// The first tokens stay in the window as it moves, since attention depends on them.
const ATTENTION_SINKS: usize = 4;
/// The most tokens in one draft.
const MOST_STEPS: usize = 10;
const CHOICES: usize = 4;

pub struct DraftModel<'a> {
    pub context: Context<'a>,
    /// The weights that one of its passes reads.
    pub pass_bytes: u64,
    encoder: &'a PromptEncoder,
    /// By the target's `seq_id`.
    transcripts: HashMap<usize, Transcript>,
}

/// A conversation in the draft model's tokens.
struct Transcript {
    /// In the draft model's own context.
    seq_id: usize,
    /// The prompt's, and then those of `reply`.
    tokens: Vec<LlamaToken>,
    reply: String,
    /// Lengths of `reply` and `tokens` at the ends of words, which no token spans.
    boundaries: Vec<(usize, usize)>,
    /// The tokens that the window has passed.
    skipped: usize,
}

pub struct DraftRequest<'a> {
    pub seq_id: usize,
    pub messages: &'a [Message],
    pub reply: String,
    /// That `reply` is right, if it ends in a draft.
    pub probability: f64,
}

/// One token's choices as bytes, with their probabilities. The draft goes on from the first.
pub type Choices = Vec<(Vec<u8>, f64)>;

impl<'a> DraftModel<'a> {
    pub fn new(context: Context<'a>, encoder: &'a PromptEncoder, pass_bytes: u64) -> Self {
        Self { context, pass_bytes, encoder, transcripts: HashMap::new() }
    }

    /// For a target with a context of this size. Its own vocabulary may take more tokens for the same text.
    pub fn context_size(target: ContextSize) -> ContextSize {
        let sequences = target.sequences.min(MOST_SEQUENCES);
        ContextSize { sequences, tokens: sequences * (2 * target.tokens).clamp(256, WINDOW) }
    }

    pub fn forget(&mut self, seq_id: usize) {
        self.transcripts.remove(&seq_id);
    }

    /// Drafts for all of `requests` together, in up to `steps` passes. `rate` turns one of its own probabilities into
    /// a chance of acceptance, and a draft ends when its chance falls under `least`.
    /// It prefills only now, so a draft model that never pays costs no time.
    pub fn draft(
        &mut self,
        requests: &[DraftRequest<'_>],
        steps: usize,
        least: f64,
        rate: impl Fn(f64) -> f64,
        cancel: &Cancel,
    ) -> Result<Vec<Vec<Choices>>> {
        let (mut drafts, mut going) = (vec![Vec::new(); requests.len()], Vec::new());
        for (place, request) in requests.iter().enumerate() {
            let (seq_id, tokens) = self.catch_up(request, cancel)?;
            going.push((place, seq_id, tokens, request.probability));
        }
        let vocabulary = &self.encoder.vocabulary;
        for _ in 0..steps.min(MOST_STEPS) {
            let rows = going.iter().map(|(_, seq_id, tokens, _)| self.context.add(*seq_id, tokens, 1));
            let mut rows = rows.collect::<Result<Vec<_>>>()?.into_iter();
            self.context.decode()?;
            going.retain_mut(|(place, _, tokens, chance)| {
                let choices = rows.next().map_or(Vec::new(), |row| likeliest(self.context.logits(row), CHOICES));
                let texts: Vec<_> = choices.into_iter().filter(|(token, _)| !vocabulary.is_marker(*token)).collect();
                let Some(&(best, probability)) = texts.first() else { return false };
                drafts[*place].push(texts.into_iter().map(|(token, odds)| (vocabulary.bytes(token), odds)).collect());
                (*tokens, *chance) = (vec![best], *chance * rate(probability));
                *chance >= least
            });
            if going.is_empty() {
                break;
            }
        }
        Ok(drafts)
    }

    /// Brings a sequence up to its reply but for the last few tokens, which it returns with its own `seq_id`.
    fn catch_up(&mut self, request: &DraftRequest<'_>, cancel: &Cancel) -> Result<(usize, Vec<LlamaToken>)> {
        let ContextSize { sequences, tokens } = self.context.size;
        let free = (0..sequences).find(|seq_id| self.transcripts.values().all(|other| other.seq_id != *seq_id));
        let transcript = match self.transcripts.entry(request.seq_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let seq_id = free.context("the draft model has no sequence free")?;
                new.insert(Transcript::new(seq_id, request.messages, self.encoder)?)
            }
        };
        transcript.update(&request.reply, self.encoder);
        let (seq_id, window) = (transcript.seq_id, transcript.window(tokens / sequences - MOST_STEPS));
        let known = common_prefix_len(self.context.tokens(seq_id), &window).min(window.len() - 1);
        self.context.truncate_kv(seq_id, known)?;
        let last = known.max(window.len().saturating_sub(self.context.batch_space() / sequences));
        if last > known {
            self.context.prefill(seq_id, &window[known..last], || !cancel.is_set())?;
        }
        Ok((seq_id, window[last..].into()))
    }
}

impl Transcript {
    fn new(seq_id: usize, messages: &[Message], encoder: &PromptEncoder) -> Result<Self> {
        // No token of prose is eight bytes on average, so the window holds no more than this.
        let tail = |Message { role, content }: &Message| {
            let start = content.ceil_char_boundary(content.len().saturating_sub(8 * WINDOW));
            Message { role: *role, content: content[start..].into() }
        };
        let tokens = encoder.prompt(&Vec::from_iter(messages.iter().map(tail)))?.tokens;
        Ok(Self { seq_id, boundaries: vec![(0, tokens.len())], tokens, reply: String::new(), skipped: 0 })
    }

    /// Tokenises again only from the last word that is unchanged.
    fn update(&mut self, reply: &str, encoder: &PromptEncoder) {
        let same = self.reply.bytes().zip(reply.bytes()).take_while(|(old, new)| old == new).count();
        self.boundaries.retain(|(bytes, _)| *bytes < same.max(1));
        let (bytes, tokens) = self.boundaries[self.boundaries.len() - 1];
        self.tokens.truncate(tokens);
        let word_end = regex!(r"(?s)^(.*\w) ").captures(&reply[bytes..]).map_or(bytes, |found| bytes + found[1].len());
        if word_end > bytes {
            self.tokens.extend(encoder.vocabulary.encode_plain(&reply[bytes..word_end]));
            self.boundaries.push((word_end, self.tokens.len()));
        }
        self.tokens.extend(encoder.vocabulary.encode_plain(&reply[word_end..]));
        reply.clone_into(&mut self.reply);
    }

    /// At most `size` tokens. It moves a third of that at a time, since each move is prefilled afresh.
    fn window(&mut self, size: usize) -> Vec<LlamaToken> {
        let length = self.tokens.len();
        if length > self.skipped + size || length <= self.skipped + ATTENTION_SINKS {
            self.skipped = length.saturating_sub(size * 2 / 3);
        }
        let sinks = ATTENTION_SINKS.min(length);
        [&self.tokens[..sinks], &self.tokens[sinks + self.skipped..]].concat()
    }
}
