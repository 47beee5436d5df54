//! Chooses the draft tokens that each forward pass verifies.
//!
//! A draft never decides a token. The sampler draws from the target model's logits as it would anyway, and an
//! accepted draft token only means that the logits after it are there already.

use std::{collections::HashMap, time::Instant};

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;
use llguidance::Matcher;

use super::{
    candidates::{AcceptanceRates, Candidates, Support},
    cost_model::Costs,
    draft_model::{Choices, DraftModel, DraftRequest},
    ngram,
    pricing::Pricing,
};
use crate::{
    domain::{Cancel, Message},
    engine::{
        llama::context::{Context, MAX_DRAFT_WIDTH, draft_tree::DraftToken},
        model::{grammar::token_ids, vocabulary::Vocabulary},
    },
};

/// A token whose joint probability is under this pays on no device.
const LEAST_PROBABILITY: f64 = 0.03;
/// N-gram tokens that are each this likely are taken as they are, and the draft model goes on after them.
const TRUSTED_RATE: f64 = 0.85;
/// Another draft step pays while the draft's chance is this many times the cost of the step and of its token.
const STEP_PAYBACK: f64 = 2.5;
/// The joint probabilities of a sequence's best candidates in ordinary prose, with a draft model and without one,
/// and the steps that the draft model takes for them.
const USUAL_WITH_MODEL: [f64; 7] = [0.6, 0.32, 0.18, 0.13, 0.1, 0.07, 0.05];
const USUAL_WITHOUT: [f64; 2] = [0.22, 0.08];
const USUAL_STEPS: f64 = 2.5;
/// A draft model must promise this much more speed than n-grams, since it also has a prompt to prefill.
const MODEL_MARGIN: f64 = 1.25;
/// Its gain is a mean over about this many passes. One that stops gaining rests for as many.
const TRIAL_PASSES: usize = 48;

/// One sequence, as far as it is written.
pub struct ReplySoFar<'a> {
    pub seq_id: usize,
    pub messages: &'a [Message],
    /// The prompt's and the reply's.
    pub tokens: Vec<LlamaToken>,
    pub prompt_tokens: usize,
    /// The grammar that binds the next token, if one does.
    pub matcher: Option<&'a mut Matcher>,
}

pub struct Drafts {
    /// For each sequence.
    pub trees: Vec<Vec<DraftToken>>,
    /// The weights that the draft model read for them.
    pub bytes: u64,
}

impl Drafts {
    pub fn unbranched(self) -> Self {
        Self { trees: self.trees.iter().map(|tree| DraftToken::first_branch(tree)).collect(), ..self }
    }
}

pub struct Speculator<'a> {
    vocabulary: &'a Vocabulary,
    pricing: Pricing<'a>,
    draft_model: Option<DraftModel<'a>>,
    rates: AcceptanceRates,
    /// By `seq_id`: the length of the text, and the candidates after it in this pass.
    candidates: HashMap<usize, (usize, Candidates)>,
    /// The running mean of the log of the speed with the draft model over that without.
    gain: f64,
    resting_passes: usize,
    /// The time of each of its steps in this pass.
    step_seconds: Option<f64>,
}

/// A candidate's probability, the place of its sequence in the batch, and its own among that sequence's candidates.
type Ranked = (f64, usize, usize);

impl<'a> Speculator<'a> {
    pub fn new(vocabulary: &'a Vocabulary, pricing: Pricing<'a>, draft_model: Option<DraftModel<'a>>) -> Self {
        let (rates, candidates, gain) = (AcceptanceRates::default(), HashMap::new(), MODEL_MARGIN.ln());
        Self { vocabulary, pricing, draft_model, rates, candidates, gain, resting_passes: 0, step_seconds: None }
    }

    /// For a pass that has `width` tokens without drafts. None if it is to have none.
    pub fn costs(&mut self, context: &mut Context<'_>, seq_id: usize, width: usize) -> Result<Option<Costs>> {
        if width >= MAX_DRAFT_WIDTH {
            return Ok(None);
        }
        self.pricing.costs(context, seq_id, self.draft_model.as_mut().map(|model| &mut model.context))
    }

    pub fn draft(
        &mut self,
        mut replies: Vec<ReplySoFar<'_>>,
        width: usize,
        costs: Costs,
        cancel: &Cancel,
    ) -> Result<Drafts> {
        let (sequences, spare) = (replies.len(), MAX_DRAFT_WIDTH - width);
        let choose = |ranked: &[Ranked], overhead| {
            costs.best_draft_len(sequences, width, ranked.iter().map(|one| one.0), overhead)
        };
        let mut all: Vec<_> = replies.iter().map(|reply| self.ngram_candidates(reply, spare)).collect();
        let mut ranked = self.rank(&all, &mut replies)?;
        let ((mut count, speed), mut bytes) = (choose(&ranked, 0.0), 0);

        self.resting_passes = self.resting_passes.saturating_sub(1);
        if let Some(each) = costs.draft.filter(|each| self.model_may_pay(sequences, width, costs, *each)) {
            let passes;
            let least = STEP_PAYBACK * (each + costs.slope());
            (passes, bytes) = self.add_model_candidates(&replies, &mut all, spare, least, cancel)?;
            ranked = self.rank(&all, &mut replies)?;
            let (chosen, speed_with_model) = choose(&ranked, each * passes.min(MAX_DRAFT_WIDTH) as f64);
            self.note_gain(speed_with_model / speed);
            count = chosen;
        }
        let tree = |(sequence, candidates): (usize, &Candidates)| {
            let own = ranked[..count].iter().filter(|(_, owner, _)| *owner == sequence);
            candidates.subtree(&Vec::from_iter(own.map(|(.., place)| *place)))
        };
        let trees = all.iter().enumerate().map(tree).collect();
        self.candidates =
            replies.iter().zip(all).map(|(reply, all)| (reply.seq_id, (reply.tokens.len(), all))).collect();
        Ok(Drafts { trees, bytes })
    }

    /// Takes a sequence's tokens as they are after a forward pass.
    pub fn update(&mut self, seq_id: usize, tokens: &[LlamaToken]) {
        // A revision may have gone back past where the candidates began.
        if let Some((length, candidates)) = self.candidates.remove(&seq_id) {
            self.rates.update(&candidates, tokens.get(length..).unwrap_or_default());
        }
    }

    /// Takes the time of a pass of `width` tokens, for this sequence alone.
    pub fn observe(&mut self, context: &Context<'_>, seq_id: usize, width: usize, seconds: f64) {
        self.pricing.observe(context, seq_id, width, seconds, self.step_seconds.take());
    }

    /// Says whether it had one.
    pub fn drop_draft_model(&mut self) -> bool {
        self.draft_model.take().is_some()
    }

    /// The sequence is over, and its `seq_id` may become another's.
    pub fn forget(&mut self, seq_id: usize) {
        self.draft_model.iter_mut().for_each(|model| model.forget(seq_id));
    }

    fn ngram_candidates(&self, reply: &ReplySoFar<'_>, most: usize) -> Candidates {
        let (mut candidates, mut last, mut probability) = (Candidates::default(), None, 1.0);
        for (token, kind) in ngram::continuations(reply.tokens.clone()).take(most) {
            let (place, support) = (candidates.entry(last, token), Support { ngram: Some(kind), model: None });
            (candidates.support[place], last) = (support, Some(place));
            probability *= self.rates.of(support);
            if probability < LEAST_PROBABILITY {
                break;
            }
        }
        candidates
    }

    /// The candidates that could pay and that the grammar allows, the likeliest first. Parents come before children.
    fn rank(&self, all: &[Candidates], replies: &mut [ReplySoFar<'_>]) -> Result<Vec<Ranked>> {
        let mut ranked = Vec::new();
        for (sequence, (candidates, reply)) in all.iter().zip(replies).enumerate() {
            let probabilities = candidates.probabilities(&self.rates).into_iter().enumerate();
            for (place, probability) in probabilities.filter(|(_, probability)| *probability >= LEAST_PROBABILITY) {
                let allows = |matcher: &mut Matcher| {
                    let ids = token_ids(&candidates.tokens_to(Some(place)));
                    matcher.validate_tokens(&ids).map(|valid| valid == ids.len())
                };
                if reply.matcher.as_deref_mut().map_or(Ok(true), allows)? {
                    ranked.push((probability, sequence, place));
                }
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked)
    }

    fn model_may_pay(&self, sequences: usize, width: usize, costs: Costs, each: f64) -> bool {
        let speed = |usual: &[f64], overhead| {
            let probabilities = usual.iter().flat_map(|probability| std::iter::repeat_n(*probability, sequences));
            costs.best_draft_len(sequences, width, probabilities, overhead).1
        };
        self.resting_passes == 0
            && self.draft_model.as_ref().is_some_and(|model| sequences <= model.context.size.sequences)
            && speed(&USUAL_WITH_MODEL, USUAL_STEPS * each) > MODEL_MARGIN * speed(&USUAL_WITHOUT, 0.0)
    }

    fn note_gain(&mut self, ratio: f64) {
        self.gain += (ratio.ln() - self.gain) / TRIAL_PASSES as f64;
        if self.gain < 0.0 {
            (self.gain, self.resting_passes) = (MODEL_MARGIN.ln() / 2.0, TRIAL_PASSES);
        }
    }

    /// Has the draft model go on from each reply, after any n-gram tokens that are nearly certain.
    /// Returns its passes, and the bytes that they read.
    fn add_model_candidates(
        &mut self,
        replies: &[ReplySoFar<'_>],
        all: &mut [Candidates],
        spare: usize,
        least: f64,
        cancel: &Cancel,
    ) -> Result<(usize, u64)> {
        let (started, mut requests, mut starts) = (Instant::now(), Vec::new(), Vec::new());
        for (reply, candidates) in replies.iter().zip(all) {
            let trusted =
                candidates.support.iter().take_while(|support| self.rates.of(**support) >= TRUSTED_RATE).count();
            let last = trusted.checked_sub(1);
            let tokens = reply.tokens[reply.prompt_tokens..].iter().copied().chain(candidates.tokens_to(last));
            let bytes: Vec<_> = tokens.flat_map(|token| self.vocabulary.bytes(token)).collect();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let probability = last.map_or(1.0, |last| candidates.probabilities(&self.rates)[last]);
            // A reply that ends inside a character is left to the n-grams.
            if trusted < spare && !text.ends_with(char::REPLACEMENT_CHARACTER) {
                requests.push(DraftRequest {
                    seq_id: reply.seq_id,
                    messages: reply.messages,
                    reply: text,
                    probability,
                });
                starts.push((candidates, last));
            }
        }
        let Some(model) = self.draft_model.as_mut().filter(|_| !requests.is_empty()) else { return Ok((0, 0)) };
        let (before, rate) = (model.context.passes, |odds| self.rates.of(Support { ngram: None, model: Some(odds) }));
        let drafts = model.draft(&requests, spare + 1, least, rate, cancel)?;
        for (steps, (candidates, last)) in drafts.iter().zip(starts) {
            add_choices(candidates, last, steps, self.vocabulary);
        }
        let passes = model.context.passes - before;
        self.step_seconds = Some(started.elapsed().as_secs_f64() / passes as f64);
        Ok((passes, passes as u64 * model.pass_bytes))
    }
}

/// Adds a draft model's `steps` after the candidate `last`: its first choices as one path, and each other choice as
/// the end of a path of its own. Each path's text is tokenised as the target would write it.
fn add_choices(candidates: &mut Candidates, last: Option<usize>, steps: &[Choices], vocabulary: &Vocabulary) {
    let firsts: Vec<_> = steps.iter().map(|choices| &choices[0]).collect();
    let others =
        steps.iter().enumerate().flat_map(|(step, choices)| choices[1..].iter().map(move |other| (step, other)));
    let others = others.map(|(step, other)| [&firsts[..step], &[other]].concat());
    for path in [firsts.clone()].into_iter().chain(others) {
        let bytes: Vec<_> = path.iter().flat_map(|(bytes, _)| bytes).copied().collect();
        let (mut pieces, mut covered, mut end, mut parent) = (path.iter(), 0, 0, last);
        for token in vocabulary.encode_plain(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())) {
            // A token is as likely as the pieces that it is the first to reach into.
            let mut probability = 1.0;
            end += vocabulary.bytes(token).len();
            while let Some((piece, odds)) = (covered < end).then(|| pieces.next()).flatten() {
                (covered, probability) = (covered + piece.len(), probability * odds);
            }
            let siblings =
                candidates.tree.iter().zip(&mut candidates.support).filter(|(draft, _)| draft.parent == parent);
            siblings.for_each(|(_, support)| _ = support.model.get_or_insert(0.0));
            let place = candidates.entry(parent, token);
            let model = candidates.support[place].model.get_or_insert(0.0);
            (*model, parent) = (model.max(probability), Some(place));
        }
    }
}
