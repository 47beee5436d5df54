//! Tokens per second for the Lead and each seat.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    cabinet::Cabinet,
    domain::{Build, Cancel, Event, Message, Phase, Pressure, Request, Sink},
    engine::{Engine, Hardware, KeepAwake, Optimization, Optimizations, Profiler, ThermalPolicy, resident_bytes},
    refuse,
};

/// Running the seats at once must be this much faster to be worth its memory.
const SIDE_BY_SIDE_MARGIN: f64 = 1.1;
const PROSE_QUESTION: &str = "Our clinic may lease a scanner or buy one. In several paragraphs, what should we weigh?";

#[derive(Clone, Debug, Serialize)]
pub struct Workload {
    pub prompt_tokens: usize,
    pub decode_tokens: usize,
    /// The tokens already in the context for the second measurement. 0 leaves it out.
    pub depth: usize,
    pub repeats: usize,
    /// How long each model then decodes without a break. 0 leaves it out.
    pub sustained_seconds: u64,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub cabinet: String,
    pub cabinet_note: Option<String>,
    pub hardware: Hardware,
    pub build: Build,
    pub workload: Workload,
    pub seats: Vec<SeatSpeed>,
    /// Absent unless the seats are different files that fit in memory together.
    pub side_by_side: Option<SideBySide>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SeatSpeed {
    pub seat: String,
    pub model: String,
    pub load_seconds: f64,
    /// The process's resident memory with this model alone: the most while loading it, or after measuring it.
    pub peak_memory_bytes: u64,
    /// At an empty context.
    #[serde(flatten)]
    pub empty: Speeds,
    pub at_depth: Option<Speeds>,
    /// Absent if the model wrote too little to time.
    pub prose: Option<ProseSpeed>,
    pub sustained: Vec<Interval>,
}

/// The decode speed on an answer that the model really writes.
#[derive(Clone, Debug, Serialize)]
pub struct ProseSpeed {
    pub tokens_per_second_with_drafting: f64,
    pub tokens_per_second_without_drafting: f64,
    /// With drafting.
    pub passes_per_token: f64,
}

/// Means over the repeats, each with its standard deviation.
#[derive(Clone, Debug, Serialize)]
pub struct Speeds {
    pub depth: usize,
    pub prefill_tokens_per_second: f64,
    pub prefill_spread: f64,
    pub decode_tokens_per_second: f64,
    pub decode_spread: f64,
    /// For a prompt of the depth plus the prompt tokens, with the model loaded.
    pub first_token_seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Interval {
    /// When it ended.
    pub seconds: f64,
    pub decode_tokens_per_second: f64,
    pub pressure: Option<Pressure>,
}

#[derive(Debug, Serialize)]
pub struct SideBySide {
    /// The time in turn over the time at once.
    pub speed_up: f64,
    /// Whether `ask` will now run them at once.
    pub chosen: bool,
}

/// Measures each of `wanted`, a seat's name or `lead`. A file that several of them share is measured once.
pub fn measure(
    engine: &mut Engine,
    cabinet: &Cabinet,
    wanted: &[&str],
    workload: Workload,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Report> {
    let wanted: Vec<_> = cabinet
        .lead_and_seats()
        .filter(|(seat, _)| wanted.contains(seat))
        .map(|(seat, model)| (seat, model.name.as_str()))
        .collect();
    let tokens = workload.depth + workload.prompt_tokens.max(workload.decode_tokens);
    for (_, model) in &wanted {
        let context = engine.planner.entry(model)?.context;
        if tokens > context {
            refuse!("this needs a context of {tokens} tokens, and {model} has {context}; lower --depth");
        }
    }
    engine.note_draft_faults(sink);
    let (prose, _awake) = (cabinet.settings().prompts.synthesis, KeepAwake::hold());
    let mut bench =
        Bench { engine, workload: &workload, prose: &prose, thermal: ThermalPolicy::from_env()?, cancel, sink };
    let (mut by_file, mut seats) = (IndexMap::<_, SeatSpeed>::new(), Vec::new());
    for &(seat, model) in &wanted {
        let file = bench.engine.planner.entry(model)?.file;
        if !by_file.contains_key(&file) {
            if !by_file.is_empty() {
                bench.thermal.pause(seat, cancel, bench.sink);
            }
            by_file
                .insert(file, bench.measure_model(model, tokens).with_context(|| format!("cannot measure {model}"))?);
        }
        seats.push(SeatSpeed { seat: seat.into(), model: model.into(), ..by_file[&file].clone() });
    }
    // The verdict applies to a whole cabinet whose seats are all different files.
    let whole = wanted.len() == cabinet.lead_and_seats().count() && by_file.len() == wanted.len() && wanted.len() > 2;
    let side_by_side = if whole { bench.side_by_side(&seats)? } else { None };
    let hardware = bench.engine.planner.hardware().clone();
    Ok(Report {
        cabinet: cabinet.name.clone(),
        cabinet_note: cabinet.note.clone(),
        hardware,
        build: Build::current(),
        workload,
        seats,
        side_by_side,
    })
}

struct Bench<'a> {
    engine: &'a mut Engine,
    workload: &'a Workload,
    prose: &'a str,
    thermal: ThermalPolicy,
    cancel: &'a Cancel,
    sink: Sink<'a>,
}

impl Bench<'_> {
    fn measure_model(&mut self, model: &str, tokens: usize) -> Result<SeatSpeed> {
        let (workload, mut load_seconds) = (self.workload, 0.0);
        let mut watcher = None;
        let profilers = self.engine.profilers(&[model], tokens, self.prose, self.cancel, &mut |event| {
            if let Event::Loading { .. } = &event {
                watcher = Some(PeakWatcher::start());
            }
            if let Event::Loaded(load) = &event {
                load_seconds = load.seconds;
            }
            (self.sink)(event);
        })?;
        let loading_peak = watcher.map_or(0, PeakWatcher::finish);
        let mut loaded = profilers.and_then(|mut profilers| profilers.pop()).context("it does not fit")?;
        let profiler = &mut loaded;
        warm_up(profiler, workload)?;
        let mut at = |depth| {
            (self.sink)(Event::Noted(format!("Measuring {model} at a depth of {depth} tokens")));
            speeds(profiler, depth, workload)
        };
        let (empty, at_depth) = (at(0)?, (workload.depth > 0).then(|| at(workload.depth)).transpose()?);
        let peak_memory_bytes = resident_bytes()?.max(loading_peak);
        let sustained = sustain(profiler, workload, self.thermal, self.sink)?;
        drop(loaded);
        Ok(SeatSpeed {
            prose: self.measure_prose(model)?,
            seat: String::new(),
            model: model.into(),
            load_seconds,
            peak_memory_bytes,
            empty,
            at_depth,
            sustained,
        })
    }

    /// The same answer each time, but for rounding. The first try is not timed, since the cost model may measure in it.
    fn measure_prose(&mut self, model: &str) -> Result<Option<ProseSpeed>> {
        (self.sink)(Event::Noted(format!("Measuring {model} on prose, with and without drafting")));
        let (entry, tokens) = (self.engine.planner.entry(model)?, 2 * self.workload.decode_tokens);
        let request = Request::new(
            Phase::Direct,
            "prose",
            model,
            Message::pair("You advise businesses.", PROSE_QUESTION),
            tokens,
        );
        let request = Request { sampling: entry.model.sampling, parts: entry.thinking_budget / tokens, ..request };
        let mut write = |off: &[Optimization], max_tokens| {
            let round = [Request { max_tokens, ..request.clone() }];
            self.engine.run_under(&Optimizations::without(off), &round, self.cancel)?.pop().context("it made no call")
        };
        write(&[], tokens.min(24))?;
        let (with, without) = (write(&[], tokens)?, write(&[Optimization::Speculation], tokens)?);
        Ok(with.tokens_per_second().zip(without.tokens_per_second()).map(|(drafted, plain)| ProseSpeed {
            tokens_per_second_with_drafting: drafted,
            tokens_per_second_without_drafting: plain,
            passes_per_token: with.work.passes / with.tokens.completion as f64,
        }))
    }

    /// Decodes on every seat at once, and compares that with their speeds in turn.
    /// A seat that reasons writes twice as much, as it does in a run.
    fn side_by_side(&mut self, wanted: &[SeatSpeed]) -> Result<Option<SideBySide>> {
        if self.engine.planner.all_loaded_bytes() > self.engine.planner.budget()?.bytes {
            return Ok(None);
        }
        let (seats, workload) = (&wanted[1..], self.workload);
        let length = |seat: &SeatSpeed| {
            Ok(workload.decode_tokens * if self.engine.planner.entry(&seat.model)?.thinking_budget > 0 { 2 } else { 1 })
        };
        let lengths = seats.iter().map(length).collect::<Result<Vec<_>>>()?;
        let in_turn: f64 =
            seats.iter().zip(&lengths).map(|(seat, &length)| length as f64 / seat.empty.decode_tokens_per_second).sum();

        self.thermal.pause("side by side", self.cancel, self.sink);
        let models: Vec<_> = seats.iter().map(|seat| seat.model.as_str()).collect();
        let tokens = workload.prompt_tokens.max(2 * workload.decode_tokens);
        let Some(mut profilers) = self.engine.profilers(&models, tokens, self.prose, self.cancel, self.sink)? else {
            return Ok(None);
        };
        (self.sink)(Event::Noted("Measuring the seats side by side".into()));
        profilers.iter_mut().try_for_each(|profiler| profiler.decode(1).and_then(|_| profiler.truncate_kv(0)))?;
        let started = Instant::now();
        std::thread::scope(|scope| {
            let threads: Vec<_> = profilers
                .into_iter()
                .zip(lengths)
                .map(|(mut profiler, length)| scope.spawn(move || profiler.decode(length)))
                .collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("decoding does not panic").map(drop))
        })?;
        let speed_up = in_turn / started.elapsed().as_secs_f64();
        let chosen = speed_up >= SIDE_BY_SIDE_MARGIN;
        self.engine.planner.set_side_by_side(chosen)?;
        Ok(Some(SideBySide { speed_up, chosen }))
    }
}

/// Samples resident memory from a thread. A load holds buffers that are gone by its end; a context only grows.
struct PeakWatcher {
    stop: mpsc::Sender<()>,
    thread: std::thread::JoinHandle<u64>,
}

impl PeakWatcher {
    fn start() -> Self {
        let (stop, stopped) = mpsc::channel();
        let waits = std::iter::from_fn(move || {
            (stopped.recv_timeout(Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout)).then_some(())
        });
        Self { stop, thread: std::thread::spawn(|| waits.filter_map(|()| resident_bytes().ok()).max().unwrap_or(0)) }
    }

    fn finish(self) -> u64 {
        drop(self.stop);
        self.thread.join().unwrap_or(0)
    }
}

/// The first passes of each width fault in memory and compile GPU kernels.
fn warm_up(profiler: &mut Profiler<'_>, workload: &Workload) -> Result<()> {
    profiler.prefill(workload.prompt_tokens)?;
    profiler.truncate_kv(0)?;
    profiler.decode(1).map(drop)
}

fn speeds(profiler: &mut Profiler<'_>, depth: usize, workload: &Workload) -> Result<Speeds> {
    profiler.truncate_kv(0)?;
    let filling = profiler.prefill(depth)?;
    let (mut prefill, mut decode) = (Vec::new(), Vec::new());
    for _ in 0..workload.repeats {
        prefill.push(workload.prompt_tokens as f64 / profiler.prefill(workload.prompt_tokens)?);
        profiler.truncate_kv(depth)?;
        decode.push(workload.decode_tokens as f64 / profiler.decode(workload.decode_tokens)?);
        profiler.truncate_kv(depth)?;
    }
    let ((prefill_tokens_per_second, prefill_spread), (decode_tokens_per_second, decode_spread)) =
        (mean_and_spread(&prefill), mean_and_spread(&decode));
    let first_token_seconds = filling + workload.prompt_tokens as f64 / prefill_tokens_per_second;
    Ok(Speeds {
        depth,
        prefill_tokens_per_second,
        prefill_spread,
        decode_tokens_per_second,
        decode_spread,
        first_token_seconds,
    })
}

/// Decodes at a constant depth, so that any fall in speed is the machine's. Reports up to ten intervals.
fn sustain(
    profiler: &mut Profiler<'_>,
    workload: &Workload,
    thermal: ThermalPolicy,
    sink: Sink<'_>,
) -> Result<Vec<Interval>> {
    let (total, started, mut intervals) = (workload.sustained_seconds as f64, Instant::now(), Vec::new());
    while started.elapsed().as_secs_f64() < total {
        let (mut tokens, mut seconds) = (0, 0.0);
        while seconds < total / 10.0 {
            profiler.truncate_kv(0)?;
            seconds += profiler.decode(workload.decode_tokens)?;
            tokens += workload.decode_tokens;
        }
        let interval = Interval {
            seconds: started.elapsed().as_secs_f64(),
            decode_tokens_per_second: tokens as f64 / seconds,
            pressure: thermal.pressure(),
        };
        sink(Event::Noted(format!(
            "After {:.0} s: {:.1} tokens/s",
            interval.seconds, interval.decode_tokens_per_second
        )));
        intervals.push(interval);
    }
    Ok(intervals)
}

/// The sample standard deviation, which is 0 for one sample.
fn mean_and_spread(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    (mean, (samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt())
}

#[cfg(test)]
mod tests {
    #[test]
    fn spread_is_the_sample_standard_deviation() {
        assert_eq!(super::mean_and_spread(&[8.0, 10.0, 12.0]), (10.0, 2.0));
        assert_eq!(super::mean_and_spread(&[5.0]), (5.0, 0.0));
    }
}
