//! One call's state from prompt to stop. It sees logits and never the model, so tests can script it.

use anyhow::{Context, Result, anyhow};
use llama_cpp_2::token::LlamaToken;
use llguidance::Matcher;

use super::{
    conclusion::{ConclusionDecoder, Step},
    lookahead::{Lookahead, Outcome},
    loop_detector::LoopDetector,
    sampler::Sampler,
};
use crate::{
    domain::{Call, Cancel, Event, Reviser, Sink, Stop},
    engine::{
        llama::context::common_prefix_len,
        model::{
            grammar::token_ids,
            prompt::{MarkerTokens, Prompt, PromptEncoder},
        },
        speculate::speculator::ReplySoFar,
    },
    stream::{ParserState, ReasoningParser, StopStrings, repetition},
};

/// Opens the answer of a model that was made to reason, which then ends with that paragraph. Otherwise it often
/// goes on reasoning there, at length.
const SUMMING_UP: &str = "Conclusion:";

/// How the start of a prompt can be reused. Lengths are in tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prefix {
    /// What comes before the user's text.
    pub system: usize,
    /// What it takes from the sequence before it in its batch, whose `seq_id` is `source`.
    pub shared: usize,
    pub source: usize,
    /// The next round begins as this prompt does, so this much of it goes into the prefix cache.
    pub retain: usize,
}

pub struct Sequence<'a> {
    /// The record so far. Its `max_tokens` is the answer's limit.
    pub call: Call,
    /// Its id in the batch's KV cache.
    pub seq_id: usize,
    /// Tokens that are not in the KV cache yet: the prompt, then each sample and whatever is forced after it.
    pub pending: Vec<LlamaToken>,
    /// How many tokens at the end of its KV cache were revised, and must leave it before `pending` goes in.
    pub revised: usize,
    pub reviser: Option<Box<dyn Reviser>>,
    /// Takes over when the reply stops.
    pub conclusion: Option<ConclusionDecoder>,
    pub prefix: Prefix,
    /// The most KV cells that it can come to hold.
    pub cells: usize,
    pub cancel: Cancel,
    encoder: &'a PromptEncoder,
    sampler: Sampler,
    matcher: Option<Matcher>,
    lookahead: Option<Lookahead>,
    /// A token that only free text allows.
    free_text_probe: Vec<u32>,
    in_free_text: bool,
    parser: ReasoningParser,
    loop_detector: LoopDetector,
    thinking_budget: usize,
    has_sampled: bool,
    stopped: bool,
}

impl<'a> Sequence<'a> {
    pub fn new(
        mut call: Call,
        encoder: &'a PromptEncoder,
        prompt: Prompt,
        thinking_budget: usize,
        matcher: Option<Matcher>,
    ) -> Self {
        call.tokens.prompt = prompt.tokens.len();
        let PromptEncoder { markers, marker_tokens, .. } = encoder;
        // Under a grammar the first sample must settle whether the model reasons.
        let state = match prompt.state {
            ParserState::Opening if matcher.is_some() && marker_tokens.open.is_none() => ParserState::Answer,
            state => state,
        };
        let spelled_end = marker_tokens.end.is_none().then(|| markers.end.clone());
        let stop_strings = StopStrings::new(call.stop_strings.iter().cloned().chain(spelled_end));
        let mut sequence = Self {
            sampler: Sampler::new(call.sampling, call.seed),
            call,
            pending: prompt.tokens,
            seq_id: 0,
            revised: 0,
            reviser: None,
            lookahead: None,
            conclusion: None,
            prefix: Prefix::default(),
            cells: 0,
            cancel: Cancel::default(),
            encoder,
            matcher,
            free_text_probe: token_ids(&encoder.vocabulary.encode_plain("~")),
            in_free_text: false,
            parser: ReasoningParser::new(markers, stop_strings, state),
            loop_detector: LoopDetector::default(),
            thinking_budget,
            has_sampled: false,
            stopped: false,
        };
        if let Err(error) = sequence.append_forced() {
            sequence.fail(&error);
        }
        sequence
    }

    /// Its reply has stopped, and any conclusion has been drawn out.
    pub fn is_finished(&self) -> bool {
        self.stopped && self.conclusion.is_none()
    }

    /// How many of its last tokens the reviser may yet replace.
    pub fn held(&self) -> usize {
        self.lookahead.as_ref().map_or(0, |lookahead| lookahead.tokens.len())
    }

    /// The cells that it does not have in common with the sequence before it.
    pub fn own_cells(&self) -> usize {
        self.cells - self.prefix.shared
    }

    /// Sharing part of a system prompt is not worth a miss in the disk cache, so that counts as 0.
    pub fn prefix_shared_with(&self, other: &Self) -> usize {
        let length = common_prefix_len(&other.pending, &self.pending).min(self.pending.len().saturating_sub(1));
        if length >= self.prefix.system { length } else { 0 }
    }

    /// The KV cache holds the next `count` tokens already, and `cached` of them cost this call no prefill.
    pub fn skip(&mut self, count: usize, cached: usize) {
        self.pending.drain(..count);
        self.call.tokens.cached = (self.call.tokens.cached + cached).min(self.call.tokens.prompt);
    }

    /// Samples from the logits after the last pending token. Leaves more tokens pending, or stops.
    pub fn advance(&mut self, logits: &[f32]) {
        if let Some(decoder) = self.conclusion.as_mut().filter(|_| self.stopped) {
            match decoder.advance(logits, &self.encoder.vocabulary) {
                Step::Continue(token) => self.pending.push(token),
                Step::Done(conclusion) => (self.call.conclusion, self.conclusion) = (conclusion, None),
            }
        } else if let Err(error) = self.sample(logits).and_then(|token| self.accept(token)) {
            self.fail(&error);
        }
    }

    /// What to draft from, given the tokens that its KV cache holds.
    pub fn reply_so_far(&mut self, cached: &[LlamaToken]) -> ReplySoFar<'_> {
        let is_bound = !self.stopped && self.parser.state() == ParserState::Answer;
        ReplySoFar {
            seq_id: self.seq_id,
            messages: &self.call.messages,
            tokens: [cached, &self.pending].concat(),
            prompt_tokens: self.call.tokens.prompt,
            matcher: self.matcher.as_mut().filter(|_| is_bound),
        }
    }

    pub fn started(&self) -> Event {
        let Call { key, phase, model, tokens, .. } = &self.call;
        Event::Started { key: key.clone(), phase: *phase, model: model.name.clone(), prompt_tokens: tokens.prompt }
    }

    /// The text since the last call of this.
    pub fn progress(&mut self) -> Event {
        Event::Wrote {
            key: self.call.key.clone(),
            text: self.parser.take_text(),
            tokens: self.call.tokens.completion,
            reasoning: self.is_reasoning(),
        }
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.call = self.call.clone().failed(error);
        (self.stopped, self.conclusion) = (true, None);
    }

    /// Emits the record, which reads as cancelled if the call has not stopped.
    pub fn finish(mut self, sink: Sink<'_>) {
        if self.parser.state() == ParserState::Answer {
            self.parser.end();
        }
        sink(self.progress());
        let (output, reasoning) = (self.parser.answer().into(), self.parser.reasoning().into());
        sink(Event::Finished(Box::new(Call { output, reasoning, ..self.call })));
    }

    fn sample(&mut self, logits: &[f32]) -> Result<LlamaToken> {
        let token = self.sampler.sample(logits, None)?;
        let ends = self.ends_answer(token);
        let Some(matcher) = &mut self.matcher else { return Ok(token) };
        match self.parser.state() {
            ParserState::Reasoning => return Ok(token),
            ParserState::Opening if self.encoder.marker_tokens.open == Some(token) => return Ok(token),
            _ => self.parser.begin_answer(),
        }
        // Checking one token is far cheaper than a mask over the vocabulary, and it usually passes.
        let allowed = match ends {
            true => matcher.is_accepting()?,
            false => matcher.validate_tokens(&[token.0 as u32])? == 1,
        };
        if allowed { Ok(token) } else { self.sampler.sample(logits, Some(&matcher.compute_mask_or_eos()?)) }
    }

    /// Appends a sampled token, unless the reviser is to see it first.
    fn accept(&mut self, token: LlamaToken) -> Result<()> {
        if !std::mem::replace(&mut self.has_sampled, true) && !self.encoder.vocabulary.is_marker(token) {
            self.offer_to_reviser();
        }
        match self.lookahead.take() {
            Some(lookahead) => self.hold(token, lookahead)?,
            None => self.append(token).and_then(|()| self.append_forced())?,
        }
        self.offer_to_reviser();
        Ok(())
    }

    /// Begins to hold tokens, if the reviser wants those that come next.
    fn offer_to_reviser(&mut self) {
        let is_free = !self.stopped && self.lookahead.is_none() && !self.parser.is_mid_character();
        if is_free && self.reviser.as_ref().is_some_and(|reviser| reviser.holds_after(self.parser.current())) {
            self.lookahead = Some(Lookahead::new(self.matcher.clone().filter(|_| !self.is_reasoning())));
        }
    }

    /// The model reads a held token as usual, and the grammar follows it. Nothing else does until it is released.
    fn hold(&mut self, token: LlamaToken, mut lookahead: Lookahead) -> Result<()> {
        let (tokens, cached, ends) = (self.call.tokens, lookahead.tokens.clone(), self.ends_answer(token));
        let mut room = match self.is_reasoning() {
            true => self.thinking_budget.saturating_sub(tokens.reasoning),
            false => self.call.max_tokens - (tokens.completion - tokens.reasoning),
        };
        if let Some(matcher) = self.matcher.as_mut().filter(|_| lookahead.matcher.is_some() && !ends) {
            matcher.consume_token(token.0 as u32)?;
            room = if matcher.is_stopped() { 0 } else { room };
        }
        let reviser = self.reviser.as_deref().context("tokens are held for no reviser")?;
        match lookahead.push(token, room, self.parser.current(), reviser, &self.encoder.vocabulary)? {
            Outcome::Hold => {
                if lookahead.tokens.split_last() != Some((&token, &cached)) {
                    self.matcher = lookahead.matcher_after()?.or(self.matcher.take());
                }
                self.pending.extend(&lookahead.tokens);
                self.lookahead = Some(lookahead);
            }
            Outcome::Release(mut computed) => {
                self.call.computed.append(&mut computed);
                self.release(lookahead)?;
            }
        }
        // The last pending token is read again even if it is the same, for its logits.
        let kept = common_prefix_len(&cached, &self.pending).min(self.pending.len().saturating_sub(1));
        self.pending.drain(..kept);
        self.revised = if self.is_finished() { 0 } else { cached.len() - kept };
        Ok(())
    }

    fn release(&mut self, lookahead: Lookahead) -> Result<()> {
        self.matcher = lookahead.matcher.or(self.matcher.take());
        let was_reasoning = self.is_reasoning();
        for token in lookahead.tokens {
            // A limit may end the answer or the reasoning part of the way through.
            if !self.stopped && self.is_reasoning() == was_reasoning {
                self.append(token)?;
            }
        }
        self.append_forced()
    }

    fn sums_up(&self) -> bool {
        self.encoder.must_reason && self.matcher.is_none()
    }

    fn is_reasoning(&self) -> bool {
        self.parser.state() == ParserState::Reasoning
    }

    fn ends_answer(&self, token: LlamaToken) -> bool {
        self.encoder.vocabulary.ends_turn(token) || self.encoder.marker_tokens.end == Some(token)
    }

    fn append(&mut self, token: LlamaToken) -> Result<()> {
        let (vocabulary, MarkerTokens { open, close, .. }) = (&self.encoder.vocabulary, self.encoder.marker_tokens);
        if self.parser.state() == ParserState::Opening && open == Some(token) {
            self.parser.begin_reasoning();
        }
        let before = self.parser.state();
        if vocabulary.ends_turn(token) || (before == ParserState::Answer && self.ends_answer(token)) {
            match before {
                ParserState::Reasoning => self.close_reasoning(),
                _ => self.stop(Stop::End),
            }
            return Ok(());
        }

        self.pending.push(token);
        self.call.tokens.completion += 1;
        // A model whose reasoning was closed for it may close it again.
        let is_stray = self.call.reasoning_cut && before == ParserState::Answer && close == Some(token);
        let bytes = if is_stray { Vec::new() } else { vocabulary.bytes(token) };
        let text = self.parser.push(&bytes, close.is_none_or(|close| close == token));
        self.sampler.accept(token, &text, self.parser.is_mid_character());
        let looping =
            self.loop_detector.push(token) || (text.contains(['.', '\n']) && repetition::loops(self.parser.current()));
        if before == ParserState::Reasoning || self.is_reasoning() {
            self.after_reasoning_token(looping);
            Ok(())
        } else {
            self.after_answer_token(token, looping)
        }
    }

    fn after_reasoning_token(&mut self, looping: bool) {
        self.call.tokens.reasoning = self.call.tokens.completion;
        if self.parser.state() == ParserState::Answer {
            self.bridge_to_answer();
        } else if looping || self.call.tokens.reasoning >= self.thinking_budget {
            self.call.reasoning_cut = true;
            self.close_reasoning();
        }
    }

    fn after_answer_token(&mut self, token: LlamaToken, looping: bool) -> Result<()> {
        self.follow_grammar(token)?;
        let has_summed_up =
            self.sums_up() && self.parser.answer().len() > SUMMING_UP.len() && self.parser.current().ends_with("\n\n");
        if has_summed_up || self.parser.has_ended() || self.matcher.as_ref().is_some_and(Matcher::is_stopped) {
            self.stop(Stop::End);
        } else if looping && self.matcher.as_mut().map_or(Ok(true), Matcher::is_accepting)? {
            self.stop(Stop::Loop);
        } else if self.call.tokens.completion - self.call.tokens.reasoning >= self.call.max_tokens {
            self.stop(Stop::Length);
        }
        Ok(())
    }

    /// llguidance does not say when it closes a field at its cap. It shows as free text ending on a token that lacks
    /// what ends a field: a quote in JSON, and otherwise a line end.
    fn follow_grammar(&mut self, token: LlamaToken) -> Result<()> {
        let Some(matcher) = &mut self.matcher else { return Ok(()) };
        matcher.consume_token(token.0 as u32)?;
        if !self.parser.is_mid_character() {
            let was_free =
                std::mem::replace(&mut self.in_free_text, matcher.validate_tokens(&self.free_text_probe)? > 0);
            let terminator = if self.parser.answer().starts_with('{') { b'"' } else { b'\n' };
            if was_free && !self.in_free_text && !self.encoder.vocabulary.bytes(token).contains(&terminator) {
                self.call.cuts.push(self.parser.answer().len());
            }
        }
        Ok(())
    }

    /// Writes the close for a model that did not.
    fn close_reasoning(&mut self) {
        self.pending.extend(self.encoder.vocabulary.encode_continuation(&self.encoder.markers.close));
        self.parser.begin_answer();
        self.bridge_to_answer();
    }

    fn bridge_to_answer(&mut self) {
        self.pending.extend(self.encoder.vocabulary.encode_continuation(&self.encoder.markers.bridge));
        self.loop_detector = LoopDetector::default();
        self.sampler.begin_answer();
        if self.sums_up() {
            self.pending.extend(self.encoder.vocabulary.encode_plain(SUMMING_UP));
            self.parser.push(SUMMING_UP.as_bytes(), false);
        }
    }

    /// Jump-forward decoding: appends the tokens that the grammar leaves no choice about.
    fn append_forced(&mut self) -> Result<()> {
        let Some(matcher) =
            self.matcher.as_mut().filter(|_| !self.stopped && self.parser.state() == ParserState::Answer)
        else {
            return Ok(());
        };
        for token in matcher.compute_ff_tokens() {
            if !self.stopped {
                self.append(LlamaToken(token as i32))?;
            }
        }
        Ok(())
    }

    fn stop(&mut self, stop: Stop) {
        self.parser.end();
        self.conclusion.take_if(|_| stop != Stop::End);
        match self.conclusion {
            Some(_) => self.pending.extend(ConclusionDecoder::cue(self.parser.current(), &self.encoder.vocabulary)),
            None => self.pending.clear(),
        }
        (self.call.stop, self.stopped) = (stop, true);
        if stop == Stop::End && self.parser.answer().is_empty() {
            self.fail(&anyhow!("it wrote no answer"));
        }
    }
}
