//! Runs a round of calls, a step at a time: schedule, load, decode.

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::{
    decode::{batch, conclusion::ConclusionDecoder, executor::StepExecutor, sequence::Sequence},
    llama::ffi,
    memory::{loader::Blocked, planner::MemoryPlanner, residency::WaitingCall},
    model::{registry::MARKER_TOKENS, tokenizers::Tokenizers},
    options::{EngineOptions, Optimization, WorkingSet},
    prefix_cache::memory::MemoryPrefixCache,
    system::{power, thermal::ThermalPolicy},
};
use crate::{
    cabinet::Home,
    domain::{Backend, Call, Cancel, ContextEstimate, Event, Memory, Message, Request, Sink, TokenCounter, text},
    stream::Watchdog,
};

/// A call is refused if its prompt leaves fewer tokens than this for the answer.
const SHORTEST_ANSWER: usize = 64;

/// Runs models in this process, within a memory budget. Dropping it frees them all.
pub struct Engine {
    pub planner: MemoryPlanner,
    pub(super) tokenizers: Tokenizers,
    pub(super) thermal: ThermalPolicy,
    /// A step has run since the last thermal pause.
    has_run: bool,
    /// The files that the admitted runs may still need, soonest first.
    upcoming: IndexSet<usize>,
}

type Waiting<'a> = Vec<(WaitingCall, Sequence<'a>)>;

impl Engine {
    pub fn open(models: &WorkingSet, home: &Home, options: EngineOptions) -> Result<Self> {
        let (thermal, planner) = (ThermalPolicy::from_env()?, MemoryPlanner::open(models, home, options)?);
        let mut tokenizers = Tokenizers::default();
        tokenizers.load(&planner.registry)?;
        Ok(Self { planner, tokenizers, thermal, has_run: false, upcoming: IndexSet::new() })
    }

    /// Changes the working set. As in opening, files, vocabularies and templates are checked, and no weights are
    /// loaded or evicted. After an error, select again before running anything.
    pub fn select(&mut self, models: &WorkingSet) -> Result<()> {
        self.planner.select(models)?;
        self.tokenizers.load(&self.planner.registry)
    }
}

impl TokenCounter for Engine {
    fn capacity(&self, model: &str) -> Result<usize> {
        Ok(self.planner.entry(model)?.capacity())
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        Ok(self.tokenizers.encoder(self.planner.entry(model)?, false).prompt(messages)?.tokens.len())
    }
}

impl Backend for Engine {
    fn admit(&mut self, forecast: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()> {
        let budget = self.planner.budget()?;
        if self.planner.options.memory_budget.is_some_and(|given| given > budget.bytes) {
            let (bytes, reason) = (text::size(budget.bytes), budget.reason);
            sink(Event::Noted(format!("The budget is lowered to {bytes}, which is {reason}")));
        }
        self.planner.plan(forecast)?;
        self.planner.loader.note_admission()?;
        power::slowdowns(self.planner.hardware()).into_iter().for_each(|note| sink(Event::Noted(note.into())));
        let files = forecast.iter().flatten().map(|call| Ok(self.planner.entry(&call.model)?.file));
        self.upcoming = files.collect::<Result<_>>()?;
        self.tokenizers.identify(&self.planner.registry, sink)
    }

    fn release(&mut self) {
        self.planner.loader.forget_admissions();
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let Self { planner, tokenizers, thermal, has_run, upcoming } = self;
        let mut waiting = Waiting::new();
        for request in round {
            match prepare(planner, tokenizers, request) {
                Ok(call) => waiting.push(call),
                Err(error) => sink(Event::Finished(Box::new(tokenizers.call(request).failed(&error)))),
            }
        }
        loop {
            waiting.retain(|(_, sequence)| !sequence.cancel.is_set());
            if planner.options.optimizations.has(Optimization::Batching) {
                share_prefixes(planner, &mut waiting);
            }
            let Some((_, first)) = waiting.first().filter(|_| !cancel.is_set()) else { break };
            if std::mem::take(has_run) {
                thermal.pause(&first.call.key, cancel, sink);
            }
            let (calls, sequences): (Vec<_>, Vec<_>) = waiting.into_iter().map(|(a, b)| (a, Some(b))).unzip();
            let (step, mut left) = (planner.loader.advance(&planner.registry.files, &calls, cancel, sink), sequences);
            let mut take = |calls: &[usize]| calls.iter().filter_map(|&call| left[call].take()).collect();
            match step {
                _ if cancel.is_set() => break,
                Err(Blocked { calls, cause }) => batch::run(Err(cause), take(&calls), cancel, sink),
                Ok(step) => {
                    let batches: Vec<_> = step.batches.iter().map(|batch| (batch, take(&batch.calls))).collect();
                    // Only the pinned model is called again after its turn.
                    let pinned = planner.loader.residency.pinned;
                    upcoming.retain(|file| !step.resident.contains(file) || pinned == Some(*file));
                    let later = calls.iter().zip(&left).filter(|(_, left)| left.is_some()).map(|(call, _)| &call.file);
                    let next = later.chain(&*upcoming).find(|file| !step.resident.contains(file));
                    let watchdog = Watchdog::new(round.iter().filter_map(|request| request.stall_limit).min());
                    let executor = StepExecutor { planner, tokenizers, concurrency: batches.len() };
                    executor.run(batches, next.copied(), watchdog, cancel, sink);
                    let measured_peak_bytes = ffi::peak_resident_bytes();
                    sink(Event::Budgeted(Memory { measured_peak_bytes, ..Memory::default() }));
                    *has_run = true;
                }
            }
            waiting = calls.into_iter().zip(left).filter_map(|(call, sequence)| Some((call, sequence?))).collect();
        }
        planner.loader.prefix_cache.end_round();
    }
}

/// Tokenises a request, and limits its answer to what the context holds. The prompt is never cut.
pub(super) fn prepare<'a>(
    planner: &MemoryPlanner,
    tokenizers: &'a Tokenizers,
    request: &Request,
) -> Result<(WaitingCall, Sequence<'a>)> {
    let entry = planner.entry(&request.model)?;
    let budget = request.thinking.filter(|_| entry.reasons).map(|usual| entry.model.thinking_budget.unwrap_or(usual));
    let budget = budget.filter(|budget| *budget > 0 && entry.thinking_budget == 0);
    let (encoder, capacity) = (tokenizers.encoder(entry, budget.is_some()), entry.capacity());
    let prompt = encoder.prompt(&request.messages)?;
    let length = prompt.tokens.len();
    // Reasoning that the entry has kept no context for takes up to half of what the prompt leaves.
    let budget = budget.map(|budget| budget.min(capacity.saturating_sub(length) / 2));
    let max_tokens = request.max_tokens.min(capacity.saturating_sub(length + budget.unwrap_or(0)));
    ensure!(
        max_tokens >= request.max_tokens.clamp(1, SHORTEST_ANSWER),
        "its prompt is {length} tokens, and {} holds {capacity} for a prompt and its answer",
        request.model
    );
    let matcher = request.grammar.as_ref().map(|grammar| tokenizers.matcher(entry.file, grammar)).transpose()?;
    let system = encoder.system_prefix_len(&request.messages, &prompt.tokens)?;
    let thinking = budget.unwrap_or(entry.thinking_budget) / request.parts.max(1);
    // After reasoning that was asked for, the answer only sums up.
    let max_tokens = max_tokens.min(budget.unwrap_or(usize::MAX));
    let call = Call { max_tokens, ..tokenizers.call(request) };
    let mut sequence = Sequence::new(call, encoder, prompt, thinking, matcher);
    sequence.prefix.system = system;
    if request.continued {
        let header = &planner.registry.files[entry.file].header;
        sequence.prefix.retain = MemoryPrefixCache::length_to_keep(sequence.pending.len(), header);
    }
    sequence.cancel = request.cancel.clone();
    let revises = planner.options.optimizations.has(Optimization::Calculator);
    sequence.reviser = request.reviser.filter(|_| revises).map(|new| new(request));
    // A grammar's opening text may have used up a small limit already.
    sequence.conclusion = (request.wants_conclusion && !sequence.is_finished()).then(ConclusionDecoder::default);
    sequence.cells = length + max_tokens + thinking + MARKER_TOKENS;
    Ok((WaitingCall::new(entry.file, sequence.cells), sequence))
}

/// Sorts each file's prompts, so that the longest prefix that one shares with any earlier one is its neighbour's.
fn share_prefixes(planner: &MemoryPlanner, waiting: &mut Waiting<'_>) {
    let files: IndexSet<_> = waiting.iter().map(|(call, _)| call.file).collect();
    waiting.sort_by_cached_key(|(call, sequence)| (files.get_index_of(&call.file), sequence.pending.clone()));
    for index in 0..waiting.len() {
        let (earlier, [(call, sequence), ..]) = waiting.split_at_mut(index) else { continue };
        call.retained = sequence.prefix.retain;
        let neighbour = earlier.last().filter(|(other, _)| other.file == call.file);
        let shared = neighbour.map_or(0, |(_, neighbour)| sequence.prefix_shared_with(neighbour));
        // A cache hit is restored into KV cells of its own.
        let cached = planner.loader.prefix_cache.match_len(call.file, &sequence.pending);
        call.shared = if shared >= cached { shared } else { 0 };
        sequence.prefix.shared = call.shared;
    }
}
