//! Each mode's rounds, and who makes each call. Nothing else describes them.

use indexmap::IndexSet;

use crate::domain::{CHAIRMAN, CallKey, LEAD, Member, Mode, Phase, Run, Seat, Settings, Speaker};

/// A call before its prompt is known. Under `--fast` it may become several.
#[derive(Clone)]
pub struct Slot<'a> {
    pub key: CallKey,
    pub seat: &'a str,
    pub speaker: &'a Speaker,
    /// Its system prompt.
    pub prompt: &'a str,
}

impl<'a> Slot<'a> {
    pub(super) fn new(phase: Phase, seat: &'a str, speaker: &'a Speaker, prompt: &'a str) -> Self {
        Self { key: CallKey::new(phase, seat), seat, speaker, prompt }
    }

    fn member(phase: Phase, member: &'a Member) -> Self {
        Self::new(phase, &member.name, &member.speaker, &member.prompt)
    }
}

/// The rounds that a run may need: one for each phase, and none empty. Until `routes` are known, every eligible
/// seat is consulted. The reading of long documents depends on token counts, and is left out.
pub fn rounds<'a>(settings: &'a Settings, mode: Mode, routes: Option<&[String]>) -> Vec<Vec<Slot<'a>>> {
    let (prompts, lead) = (&settings.prompts, |phase, prompt| vec![Slot::new(phase, LEAD, &settings.lead, prompt)]);
    let mut rounds = match (mode, settings.stakes, &settings.council) {
        (Mode::Single, ..) => vec![lead(Phase::Single, &prompts.single)],
        (Mode::Auto, Some(stakes), _) => rounds(settings, stakes.mode(), routes),
        (Mode::Auto, None, _) => vec![lead(Phase::Triage, &prompts.triage)],
        (Mode::Experts, ..) if settings.plan_only => vec![lead(Phase::Plan, &prompts.plan)],
        (Mode::Experts, ..) => {
            let plan = if settings.plan.is_none() { lead(Phase::Plan, &prompts.plan) } else { Vec::new() };
            let is_routed = |seat: &&Seat| routes.is_none_or(|routes| routes.contains(&seat.name));
            let consult = |seat: &'a Seat| Slot::new(Phase::Consult, &seat.name, &seat.speaker, &seat.prompt);
            match settings.eligible_seats().into_iter().filter(is_routed).map(consult).collect::<Vec<_>>() {
                seats if seats.is_empty() => vec![plan, lead(Phase::Direct, &prompts.direct)],
                seats => vec![plan, seats, lead(Phase::Synthesis, &prompts.synthesis)],
            }
        }
        (Mode::Vote | Mode::Review | Mode::Light, _, None) => Vec::new(),
        (Mode::Vote, _, Some(council)) => {
            let members = |phase| council.members.iter().map(move |member| Slot::member(phase, member));
            let judge = Slot::new(Phase::Judge, CHAIRMAN, &council.chairman, &council.judge_prompt);
            vec![members(Phase::Answer).collect(), members(Phase::Recheck).collect(), vec![judge]]
        }
        (Mode::Review | Mode::Light, _, Some(council)) => {
            let answer = |member: &'a Member| Slot::member(Phase::Answer, member);
            let critiques = council.members.iter().filter(|_| mode == Mode::Review).flat_map(|critic| {
                council.members.iter().filter(|subject| subject.name != critic.name).map(|subject| {
                    let key = CallKey::critique(&critic.name, &subject.name);
                    Slot { key, prompt: &council.critique_prompt, ..answer(critic) }
                })
            });
            let chair = Slot::new(Phase::Chair, CHAIRMAN, &council.chairman, &council.chair_prompt);
            vec![council.members.iter().map(answer).collect(), critiques.collect(), vec![chair]]
        }
    };
    rounds.retain(|round| !round.is_empty());
    rounds
}

/// `Auto` stands for any triage, which a follow-up may have too.
pub(super) fn first_mode(run: &Run) -> Mode {
    if run.settings.is_lead_first() && run.mode != Mode::Single { Mode::Auto } else { run.mode }
}

/// The modes whose calls the run may make. For `Auto` itself that is the triage.
pub(super) fn possible_modes(run: &Run) -> Vec<Mode> {
    match (run.mode, run.settings.stakes) {
        (Mode::Auto, None) => vec![Mode::Auto, Mode::Single, Mode::Experts, Mode::Vote, Mode::Light, Mode::Review],
        (mode, _) if mode != first_mode(run) => vec![Mode::Auto, Mode::Single, mode],
        (mode, _) => vec![mode],
    }
}

/// The models that the run may call. The first has the last word, and so is the one to keep loaded.
pub fn models(run: &Run) -> IndexSet<&str> {
    let slots = possible_modes(run).into_iter().flat_map(|mode| rounds(&run.settings, mode, None).into_iter().rev());
    slots.flatten().map(|slot| slot.speaker.model.as_str()).collect()
}
