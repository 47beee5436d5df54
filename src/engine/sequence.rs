//! One call's progress from prompt to stop. It sees logits and never the model, so tests can script it.

use anyhow::{Result, anyhow};
use llama_cpp_2::token::LlamaToken;
use llguidance::Matcher;

use super::{
    chat::{Chat, Prompt},
    prefill::Start,
    repetition::Repetition,
    reply::{Part, Reply},
    sampler::Sampler,
};
use crate::domain::{Call, Cancel, Event, Stop};

/// Context kept for the markers around reasoning, which count against neither limit.
pub const MARKER_TOKENS: usize = 48;

pub struct Sequence<'a> {
    /// The record so far. Its `max_tokens` is the answer's limit.
    pub call: Call,
    /// Tokens that the model has yet to read: the prompt, then each pick and whatever is forced after it.
    pub unread: Vec<LlamaToken>,
    pub start: Start,
    pub withdrawn: Cancel,
    chat: &'a Chat,
    sampler: Sampler,
    matcher: Option<Matcher>,
    /// A token that only free text allows.
    free_text_probe: Vec<u32>,
    in_free_text: bool,
    reply: Reply,
    repetition: Repetition,
    thinking_budget: usize,
    stopped: bool,
}

impl<'a> Sequence<'a> {
    pub fn new(
        mut call: Call,
        chat: &'a Chat,
        prompt: Prompt,
        thinking_budget: usize,
        matcher: Option<Matcher>,
    ) -> Self {
        call.tokens.prompt = prompt.tokens.len();
        // Under a grammar the first pick must settle whether the model reasons, so the opener has to be one token.
        let may_open = matcher.is_none() || chat.vocabulary.marker(chat.reasoning.open).is_some();
        let part = match prompt.opens_reasoning {
            true => Part::Reasoning,
            false if may_open => Part::Opening,
            false => Part::Answer,
        };
        let mut sequence = Self {
            sampler: Sampler::new(call.sampling, call.seed),
            call,
            unread: prompt.tokens,
            start: Start::default(),
            withdrawn: Cancel::default(),
            chat,
            matcher,
            free_text_probe: chat.vocabulary.encode_plain("~").iter().map(|token| token.0 as u32).collect(),
            in_free_text: false,
            reply: Reply::new(chat.reasoning, part),
            repetition: Repetition::default(),
            thinking_budget,
            stopped: false,
        };
        if let Err(error) = sequence.append_forced() {
            sequence.fail(&error);
        }
        sequence
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    /// The context holds the next `count` tokens already, and `cached` of them cost this call nothing.
    pub fn skip(&mut self, count: usize, cached: usize) {
        self.unread.drain(..count);
        self.call.tokens.cached = (self.call.tokens.cached + cached).min(self.call.tokens.prompt);
    }

    /// Takes the logits after the last unread token. Leaves more tokens unread, or stops.
    pub fn advance(&mut self, logits: &[f32]) {
        if let Err(error) = self.pick(logits).and_then(|token| self.append(token)).and_then(|()| self.append_forced()) {
            self.fail(&error);
        }
    }

    pub fn started(&self) -> Event {
        let Call { key, phase, model, tokens, .. } = &self.call;
        Event::Started { key: key.clone(), phase: *phase, model: model.name.clone(), prompt_tokens: tokens.prompt }
    }

    /// The news since the last call of this.
    pub fn progress(&mut self) -> Event {
        Event::Wrote {
            key: self.call.key.clone(),
            text: self.reply.take_text(),
            tokens: self.call.tokens.completion,
            reasoning: self.reply.part() == Part::Reasoning,
        }
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        self.call = self.call.clone().failed(error);
        self.stopped = true;
    }

    /// The record, which reads as cancelled if the call has not stopped.
    pub fn finish(&self) -> Call {
        Call { output: self.reply.answer().into(), reasoning: self.reply.reasoning().into(), ..self.call.clone() }
    }

    fn pick(&mut self, logits: &[f32]) -> Result<LlamaToken> {
        let token = self.sampler.pick(logits, None)?;
        let ends = self.ends_answer(token);
        let Some(matcher) = &mut self.matcher else { return Ok(token) };
        let opens = || self.chat.vocabulary.marker(self.chat.reasoning.open) == Some(token);
        match self.reply.part() {
            Part::Reasoning => return Ok(token),
            Part::Opening if opens() => return Ok(token),
            _ => self.reply.begin_answer(),
        }
        // Checking one token is far cheaper than a mask over the vocabulary, and it usually passes.
        let allowed = match ends {
            true => matcher.is_accepting()?,
            false => matcher.validate_tokens(&[token.0 as u32])? == 1,
        };
        if allowed { Ok(token) } else { self.sampler.pick(logits, Some(&matcher.compute_mask_or_eos()?)) }
    }

    /// Harmony closes every channel with the same token, and the final channel is the last.
    fn ends_answer(&self, token: LlamaToken) -> bool {
        let Chat { vocabulary, reasoning, .. } = self.chat;
        vocabulary.ends_turn(token) || (reasoning.always && vocabulary.marker(reasoning.close) == Some(token))
    }

    fn append(&mut self, token: LlamaToken) -> Result<()> {
        let Chat { vocabulary, reasoning, .. } = self.chat;
        let before = self.reply.part();
        let close = vocabulary.marker(reasoning.close);
        if vocabulary.ends_turn(token) || (before == Part::Answer && self.ends_answer(token)) {
            match before {
                Part::Reasoning => self.close_reasoning(),
                _ => self.stop(Stop::End),
            }
            return Ok(());
        }

        self.unread.push(token);
        let bytes = vocabulary.bytes(token);
        // Only words are penalised: a figure must be repeated exactly, and a line must be free to end.
        if bytes.iter().any(u8::is_ascii_alphabetic) {
            self.sampler.accept(token);
        }
        self.call.tokens.completion += 1;
        self.reply.push(&bytes, close.is_none_or(|close| close == token));
        let looping = self.repetition.push(token);
        if before == Part::Reasoning || self.reply.part() == Part::Reasoning {
            self.after_reasoning_token(looping);
            Ok(())
        } else {
            self.after_answer_token(token, looping)
        }
    }

    fn after_reasoning_token(&mut self, looping: bool) {
        self.call.tokens.reasoning = self.call.tokens.completion;
        if self.reply.part() == Part::Answer {
            self.bridge_to_answer();
        } else if looping || self.call.tokens.reasoning >= self.thinking_budget {
            self.call.reasoning_cut = true;
            self.close_reasoning();
        }
    }

    fn after_answer_token(&mut self, token: LlamaToken, looping: bool) -> Result<()> {
        self.follow_grammar(token)?;
        if self.matcher.as_ref().is_some_and(Matcher::is_stopped) {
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
        if !self.reply.is_mid_character() {
            let was_free =
                std::mem::replace(&mut self.in_free_text, matcher.validate_tokens(&self.free_text_probe)? > 0);
            let terminator = if self.reply.answer().starts_with('{') { b'"' } else { b'\n' };
            if was_free && !self.in_free_text && !self.chat.vocabulary.bytes(token).contains(&terminator) {
                self.call.cuts.push(self.reply.answer().len());
            }
        }
        Ok(())
    }

    /// Writes the close for a model that did not.
    fn close_reasoning(&mut self) {
        self.unread.extend(self.chat.vocabulary.encode_continuation(self.chat.reasoning.close));
        self.reply.begin_answer();
        self.bridge_to_answer();
    }

    fn bridge_to_answer(&mut self) {
        self.unread.extend(self.chat.vocabulary.encode_continuation(self.chat.reasoning.bridge));
        self.repetition = Repetition::default();
    }

    /// Appends the tokens that the grammar leaves no choice about. They are read in one pass.
    fn append_forced(&mut self) -> Result<()> {
        let Some(matcher) = self.matcher.as_mut().filter(|_| !self.stopped && self.reply.part() == Part::Answer) else {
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
        self.reply.begin_answer();
        self.unread.clear();
        (self.call.stop, self.stopped) = (stop, true);
        if stop == Stop::End && self.reply.answer().is_empty() {
            self.fail(&anyhow!("it wrote no answer"));
        }
    }
}
