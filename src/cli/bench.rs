use anyhow::Result;
use clap::{Args, Subcommand};

use super::{Exit, Invocation, compare, interrupt, invocation::count, output, progress::ProgressView, score, sweeps};
use crate::{
    bench::{
        saved_speed::SavedSpeed,
        speed::{self, Report, SeatSpeed, Speeds, Workload},
    },
    domain::text,
    refuse,
};

#[derive(Subcommand)]
pub enum BenchCommand {
    /// Measure tokens per second for each seat
    Speed(Speed),
    /// Run cases in several modes, and compare them
    Compare(compare::Compare),
    /// Mark a sweep's answers, blind to the mode
    Score(score::ScoreArgs),
    /// List sweeps, or show or delete one
    Sweeps(sweeps::SweepsArgs),
}

#[derive(Args)]
pub struct Speed {
    /// Measure only these seats, or `lead`
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    seats: Option<Vec<String>>,
    /// Tokens to prefill in each repeat
    #[arg(long, value_name = "N", default_value = "256", value_parser = count(1))]
    prompt_tokens: usize,
    /// Tokens to decode in each repeat
    #[arg(long, value_name = "N", default_value = "64", value_parser = count(1))]
    decode_tokens: usize,
    /// Also measure with this many tokens of context; 0 skips it
    #[arg(long, value_name = "N", default_value = "2048", value_parser = count(0))]
    depth: usize,
    /// Timed repeats, after a warm-up
    #[arg(long, value_name = "N", default_value = "3", value_parser = count(1))]
    repeats: usize,
    /// Then decode on each model for this long, to show throttling
    #[arg(long, value_name = "SECONDS")]
    sustained: Option<u64>,
}

impl BenchCommand {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        match self {
            Self::Speed(speed) => speed.run(invocation),
            Self::Compare(compare) => compare.run(invocation),
            Self::Score(score) => score.run(invocation),
            Self::Sweeps(sweeps) => sweeps.run(invocation),
        }
    }
}

impl Speed {
    fn run(self, invocation: &Invocation) -> Result<Exit> {
        let Self { seats, prompt_tokens, decode_tokens, depth, repeats, sustained } = self;
        let cabinet = invocation.cabinet()?;
        let all: Vec<_> = cabinet.lead_and_seats().map(|(seat, _)| seat).collect();
        let mut wanted =
            seats.as_ref().map_or_else(|| all.clone(), |seats| seats.iter().map(|seat| seat.trim()).collect());
        if let Some(unknown) = wanted.iter().find(|seat| !all.contains(seat)) {
            refuse!("there is no seat `{unknown}`; choose from {}", text::list(&all));
        }
        for (seat, endpoint) in
            cabinet.lead_and_seats().filter_map(|(seat, model)| Some((seat, model.shown_endpoint()?)))
        {
            if wanted.contains(&seat) {
                output::note(&format!("Leaving out {seat}, which runs at {endpoint}"));
                wanted.retain(|other| *other != seat);
            }
        }
        if wanted.is_empty() {
            refuse!("this measures models that run in this process; for those on a server, see `council metrics`");
        }
        let models: Vec<_> = cabinet
            .lead_and_seats()
            .filter(|(seat, _)| wanted.contains(seat))
            .map(|(_, model)| model.name.as_str())
            .collect();
        let (cancel, mut view) = (interrupt::listen()?, ProgressView::new(false));
        let mut engine = invocation.engine(&cabinet, &models)?;
        let workload =
            Workload { prompt_tokens, decode_tokens, depth, repeats, sustained_seconds: sustained.unwrap_or(0) };
        let report = speed::measure(&mut engine, &cabinet, &wanted, workload, &cancel, &mut |event| view.show(event))?;
        SavedSpeed::save_all(&report, &cabinet, &invocation.home);
        if invocation.common.json { output::json(&report) } else { print(&report) }?;
        Ok(Exit::Complete)
    }
}

fn print(report: &Report) -> Result<()> {
    let Workload { prompt_tokens, decode_tokens, repeats, .. } = report.workload;
    output::line(format!(
        "Cabinet {}\n{}\n{}\n",
        output::cabinet_label(&report.cabinet, report.cabinet_note.as_ref()),
        report.hardware,
        report.build
    ))?;
    let rows = report
        .seats
        .iter()
        .flat_map(|seat| [&seat.empty].into_iter().chain(&seat.at_depth).map(move |speeds| row(seat, speeds)));
    output::table(
        ["Seat", "Model", "Load", "Memory", "Depth", "Prefill tokens/s", "Decode tokens/s", "First token"],
        rows,
    )?;
    output::line(format!(
        "\nMean ± standard deviation of {}, each prefilling {prompt_tokens} tokens and decoding {decode_tokens}.",
        text::counted(repeats, "repeat")
    ))?;

    let prose = report.seats.iter().filter_map(|seat| {
        let prose = seat.prose.as_ref()?;
        let (with, without) = (prose.tokens_per_second_with_drafting, prose.tokens_per_second_without_drafting);
        let figures = [
            format!("{with:.1}"),
            format!("{without:.1}"),
            format!("{:.2}×", with / without),
            format!("{:.2}", prose.passes_per_token),
        ];
        Some(Vec::from_iter([seat.seat.clone()].into_iter().chain(figures)))
    });
    output::line("\nTokens/s on an answer in prose, from one run each:")?;
    output::table(["Seat", "With drafting", "Without", "Speed-up", "Passes a token"], prose)?;

    let mut shown = Vec::new();
    for seat in report.seats.iter().filter(|seat| !seat.sustained.is_empty()) {
        if !shown.contains(&&seat.model) {
            shown.push(&seat.model);
            print_sustained(seat)?;
        }
    }
    if let Some(together) = &report.side_by_side {
        let choice = if together.chosen { "at once whenever they fit" } else { "in turn" };
        output::line(format!(
            "\nSide by side, the seats ran at {:.2} times their speed in turn, so `ask` runs them {choice}.",
            together.speed_up
        ))?;
    }
    Ok(())
}

fn row(seat: &SeatSpeed, speeds: &Speeds) -> [String; 8] {
    let once = |cell: String| if speeds.depth == 0 { cell } else { String::new() };
    [
        once(seat.seat.clone()),
        once(seat.model.clone()),
        once(format!("{:.1} s", seat.load_seconds)),
        once(text::size(seat.peak_memory_bytes)),
        speeds.depth.to_string(),
        format!("{:.1} ± {:.1}", speeds.prefill_tokens_per_second, speeds.prefill_spread),
        format!("{:.1} ± {:.1}", speeds.decode_tokens_per_second, speeds.decode_spread),
        format!("{:.2} s", speeds.first_token_seconds),
    ]
}

fn print_sustained(seat: &SeatSpeed) -> Result<()> {
    output::line(format!("\nSustained decoding on {}", seat.model))?;
    let start = seat.sustained[0].decode_tokens_per_second;
    let rows = seat.sustained.iter().map(|interval| {
        let (speed, pressure) =
            (interval.decode_tokens_per_second, interval.pressure.map_or("-".into(), |pressure| pressure.to_string()));
        [
            format!("{:.0} s", interval.seconds),
            format!("{speed:.1}"),
            format!("{:.0}%", 100.0 * speed / start),
            pressure,
        ]
    });
    output::table(["After", "Tokens/s", "Of the start", "Thermal pressure"], rows)
}
