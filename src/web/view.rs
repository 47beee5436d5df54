//! A run as the macros in `templates/parts/run.html` want it.

use indexmap::IndexMap;
use minijinja::Value;
use serde::Serialize;

use super::{
    prose::{Flag, Prose},
    sources::SourcesView,
    timeline::Timeline,
};
use crate::{
    checks::redaction,
    domain::{
        Call, ComputedFigure, Finding, FindingKind, Phase, Run, Sampling, Seat, Speaker, Stop, Tokens, citation,
        sections,
    },
};

/// Enough to show a run's answer.
#[derive(Serialize)]
pub struct Outcome<'a> {
    /// The answer, or its synthesis alone where it has tensions.
    answer: Option<Value>,
    tensions: Option<Value>,
    /// How far the members agree with it, in words.
    agreement: Option<String>,
    computed: Vec<&'a ComputedFigure>,
    findings: Findings<'a>,
    sources: SourcesView<'a>,
    totals: RunTotals,
}

/// What the checks found in one text.
#[derive(Serialize)]
struct Findings<'a> {
    flags: Vec<Flag<'a>>,
    errors: usize,
    /// Caveats, and what was traced to a source.
    others: Vec<&'a Finding>,
}

#[derive(Serialize)]
pub(super) struct RunTotals {
    pub prompt: usize,
    pub completion: usize,
    /// None if no call was paid for.
    pub cost_usd: Option<f64>,
}

/// Enough to show all of a run.
#[derive(Serialize)]
pub struct RunView<'a> {
    run: &'a Run,
    #[serde(flatten)]
    outcome: Outcome<'a>,
    seats: Vec<ContributionView<'a>>,
    /// A review's responses, or the members' answers so far where nothing has been settled.
    responses: Vec<ContributionView<'a>>,
    /// Who cast each ballot of a vote, and its text.
    ballots: Vec<BallotView<'a>>,
    models: Vec<ModelRole<'a>>,
    timeline: Timeline,
    /// Says which kinds of private value are masked, if it is redacted.
    masked: Option<String>,
}

/// What a seat or a member wrote.
#[derive(Serialize)]
struct ContributionView<'a> {
    seat: &'a str,
    model: &'a str,
    /// The mean over its calls.
    tokens_per_second: Option<f64>,
    text: Option<Value>,
    /// Why it, or a part of it, is missing.
    faults: Vec<String>,
    /// The user stopped one of its calls, which is no fault.
    stopped: bool,
    findings: Findings<'a>,
    computed: Vec<&'a ComputedFigure>,
}

#[derive(Serialize)]
struct BallotView<'a> {
    member: &'a str,
    is_recheck: bool,
    text: Value,
}

/// A model, and who it spoke as.
#[derive(Serialize)]
pub(super) struct ModelRole<'a> {
    pub seat: &'a str,
    pub model: &'a str,
    pub sha256: &'a str,
    pub endpoint: Option<&'a str>,
    pub cutoff: Option<&'a str>,
    pub sampling: Sampling,
}

fn html(prose: &Prose<'_>) -> Value {
    Value::from_safe_string(prose.html())
}

impl<'a> Findings<'a> {
    fn of(run: &'a Run, seat: Option<&str>) -> Self {
        let own = || run.findings.iter().filter(|finding| finding.seat.as_deref() == seat);
        Self {
            flags: Flag::all(own()),
            errors: own().filter(|finding| finding.kind.is_error()).count(),
            others: own().filter(|finding| finding.kind >= FindingKind::Caveat).collect(),
        }
    }

    /// The flags, and then the sound citations of the user's documents.
    fn marks(&self) -> Vec<Flag<'a>> {
        let citations = self.others.iter().filter(|finding| finding.source.is_some());
        self.flags.iter().copied().chain(citations.map(|finding| Flag { number: None, finding })).collect()
    }
}

impl RunTotals {
    pub fn of(run: &Run) -> Self {
        let Tokens { prompt, completion, .. } = total_tokens(run);
        let cost_usd = run.calls.iter().filter_map(|call| call.cost_usd).reduce(|sum, cost| sum + cost);
        Self { prompt, completion, cost_usd }
    }
}

impl<'a> Outcome<'a> {
    pub fn new(run: &'a Run) -> Self {
        let findings = Findings::of(run, None);
        let text = run.answer.as_deref().unwrap_or_default();
        let write = |part| html(&Prose::part(text, part, &findings.marks()));
        let (tensions, synthesis) = sections(text, true);
        Self {
            answer: run.answer.is_some().then(|| write(synthesis)),
            tensions: tensions.map(write),
            agreement: run.agreement(),
            computed: computed(answering_calls(run)),
            totals: RunTotals::of(run),
            sources: SourcesView::of(run),
            findings,
        }
    }
}

impl<'a> ContributionView<'a> {
    /// None if `seat` has made no call in `phase`. `text` takes the place of what those calls wrote.
    fn of(run: &'a Run, seat: &'a str, phase: Phase, text: Option<&str>) -> Option<Self> {
        let spoken = || run.calls.iter().filter(move |call| call.seat == seat && call.phase.speaks());
        let first_tries = || spoken().filter(|call| !call.key.is_correction());
        // A call that was cancelled and then made again counts once.
        let calls: IndexMap<_, _> =
            first_tries().filter(|call| call.phase == phase).map(|call| (&call.key, call)).collect();
        let model = calls.first()?.1.model.name.as_str();
        let (stopped, ended): (Vec<_>, Vec<_>) = calls.into_values().partition(|call| call.stop == Stop::Cancelled);
        let (findings, text) = (Findings::of(run, Some(seat)), text.map(String::from).or(run.contribution(seat)));
        Some(Self {
            seat,
            model,
            tokens_per_second: speed(spoken()),
            text: text.map(|text| html(&Prose::new(&text, &findings.marks()))),
            faults: ended.iter().filter_map(|call| Some(call.usable().err()?.to_string())).collect(),
            stopped: !stopped.is_empty(),
            findings,
            computed: computed(first_tries().map(|call| run.corrected(call))),
        })
    }
}

impl<'a> RunView<'a> {
    pub fn new(run: &'a Run) -> Self {
        let seat = |seat: &'a Seat| ContributionView::of(run, &seat.name, Phase::Consult, None);
        let member = |name: &'a str, text| ContributionView::of(run, name, Phase::Answer, text);
        let members = run.settings.council.iter().flat_map(|council| &council.members);
        let responses = match (&run.review, &run.vote) {
            (Some(review), _) => review.responses.iter().flat_map(|one| member(&one.member, Some(&one.text))).collect(),
            (None, Some(_)) => Vec::new(),
            (None, None) => members.filter_map(|one| member(&one.name, None)).collect(),
        };
        let ballots = run.vote.iter().flat_map(|vote| &vote.ballots).filter_map(|ballot| run.finished(&ballot.call));
        let ballot = |call: &'a Call| BallotView {
            member: &call.seat,
            is_recheck: call.phase == Phase::Recheck,
            text: html(&Prose::new(&citation::spell_out(&call.output, &run.settings.documents), &[])),
        };
        Self {
            run,
            outcome: Outcome::new(run),
            seats: run.settings.seats.iter().filter_map(seat).collect(),
            responses,
            ballots: ballots.map(ballot).collect(),
            models: model_roles(run),
            timeline: Timeline::of(run),
            masked: redaction::describe_run(run),
        }
    }
}

/// The calls that wrote the answer.
pub(super) fn answering_calls(run: &Run) -> impl DoubleEndedIterator<Item = &Call> {
    let chosen = run.vote.as_ref().and_then(|vote| Some(&vote.ballots.get(vote.chosen)?.call));
    run.calls.iter().filter(move |call| call.phase.answers() || Some(&call.key) == chosen)
}

/// Of all its calls.
pub(super) fn total_tokens(run: &Run) -> Tokens {
    let total = |count: fn(&Tokens) -> usize| run.calls.iter().map(|call| count(&call.tokens)).sum();
    Tokens {
        prompt: total(|tokens| tokens.prompt),
        cached: total(|tokens| tokens.cached),
        cache_written: total(|tokens| tokens.cache_written),
        completion: total(|tokens| tokens.completion),
        reasoning: total(|tokens| tokens.reasoning),
    }
}

fn computed<'a>(calls: impl Iterator<Item = &'a Call>) -> Vec<&'a ComputedFigure> {
    calls.filter(|call| call.stop != Stop::Cancelled).flat_map(|call| &call.computed).collect()
}

/// Tokens written in a second, over all these calls.
pub(super) fn speed<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Option<f64> {
    let timed = calls.into_iter().filter(|call| call.seconds.decode > 0.0);
    let totals = timed.map(|call| (call.tokens.completion, call.seconds.decode));
    totals.reduce(|sum, one| (sum.0 + one.0, sum.1 + one.1)).map(|(tokens, seconds)| tokens as f64 / seconds)
}

/// A model's path is left out, since it names the user's account.
pub(super) fn model_roles(run: &Run) -> Vec<ModelRole<'_>> {
    let (settings, council) = (&run.settings, run.settings.council.iter());
    let speakers: Vec<&Speaker> = [&settings.lead]
        .into_iter()
        .chain(settings.seats.iter().map(|seat| &seat.speaker))
        .chain(council.flat_map(|council| council.members.iter().map(|one| &one.speaker).chain([&council.chairman])))
        .collect();
    // The last call has the sampling that wrote the text; a plan's is always greedy.
    let last_calls: IndexMap<_, _> = run.calls.iter().map(|call| ((&call.seat, &call.model.name), call)).collect();
    let roles = last_calls.into_values().map(|Call { seat, model, sampling, .. }| ModelRole {
        seat,
        model: &model.name,
        sha256: model.sha256.get(..12).unwrap_or_default(),
        endpoint: model.endpoint.as_deref(),
        cutoff: speakers.iter().find(|speaker| speaker.model == model.name).and_then(|one| one.cutoff.as_deref()),
        sampling: *sampling,
    });
    roles.collect()
}

/// Each model that the run called, with its training cutoff.
pub(super) fn cutoffs(run: &Run) -> impl Iterator<Item = (&str, Option<&str>)> {
    model_roles(run).into_iter().map(|role| (role.model, role.cutoff))
}
