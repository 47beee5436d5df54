//! A self-test of the build, the machine and each model of a cabinet.

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;

use crate::{
    cabinet::{Cabinet, Home, Model},
    domain::{Backend, Build, Cancel, Demand, Event, Message, Mode, Phase, Request, Run, Stop, text},
    engine::{Engine, Hardware, Heat, Machine, Options, native},
    models::{self, Progress},
    protocol,
};

const PROBE_WORD: &str = "Marigold";
const PROBE_TOKENS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Ok,
    /// Works, and could be better.
    Warning,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub subject: String,
    pub health: Health,
    /// What was found and, unless all is well, its fix.
    pub detail: String,
}

pub struct Doctor<'a> {
    pub cabinet: &'a Cabinet,
    pub home: &'a Home,
    pub memory_budget: Option<u64>,
    pub cancel: &'a Cancel,
}

fn check(subject: &str, health: Health, detail: impl ToString) -> Check {
    Check { subject: subject.into(), health, detail: detail.to_string() }
}

fn outcome(subject: &str, result: Result<String>) -> Check {
    result.map_or_else(
        |fault| check(subject, Health::Failed, format!("{fault:#}")),
        |detail| check(subject, Health::Ok, detail),
    )
}

impl Doctor<'_> {
    /// Reports each check as it finishes.
    pub fn examine(&self, progress: &mut dyn Progress, report: &mut dyn FnMut(Check)) -> Result<()> {
        let hardware = Hardware::detect()?;
        report(check("build", Health::Ok, Build::current()));
        report(check(
            "system",
            Health::Ok,
            sysinfo::System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into()),
        ));
        report(back_end(&hardware));
        report(cpu_features(&native::system_info(), &available_features()));
        report(outcome("budget", self.budget(&hardware)));
        report(heat(Heat::from_env()?));
        report(check("cabinet", Health::Ok, text::list([&self.cabinet.name].into_iter().chain(&self.cabinet.note))));

        let mut sound = Vec::new();
        for model in self.cabinet.models.values().take_while(|_| !self.cancel.is_set()) {
            let file = outcome(&format!("{} file", model.name), self.integrity(model, progress));
            sound.extend((file.health == Health::Ok).then_some(model));
            report(file);
        }
        if sound.len() == self.cabinet.models.len() {
            report(outcome("memory plan", self.memory_plan(&sound)));
        }
        for model in sound {
            progress.begin(&format!("Probing {}", model.name), None);
            let probe = self.probe(model);
            if self.cancel.is_set() {
                break;
            }
            report(outcome(&format!("{} probe", model.name), probe));
        }
        Ok(())
    }

    fn budget(&self, hardware: &Hardware) -> Result<String> {
        let machine = Machine::read(hardware)?;
        let budget = machine.budget(self.memory_budget);
        let mut detail = format!(
            "{} ({}); other programs use {}",
            text::size(budget.bytes),
            budget.reason,
            text::size(machine.others)
        );
        if let Some(command) =
            machine.metal_advice().filter(|_| cfg!(target_os = "macos") && machine.gpu_limit == Some(budget.bytes))
        {
            detail +=
                &format!("\nIf a cabinet does not fit, this raises Metal's limit until the next restart: {command}");
        }
        Ok(detail)
    }

    fn integrity(&self, model: &Model, progress: &mut dyn Progress) -> Result<String> {
        let located = model.locate(self.home)?;
        let bytes =
            models::verify(&located, true, progress).map_err(|fault| anyhow!("{fault:#}\n{}", model.remedy()))?;
        Ok(match located.digests[0].as_ref().or(located.pinned.as_ref()) {
            Some(digest) => format!("{}, digest verified: {digest}", text::size(bytes)),
            None => format!("{}, whole; set `sha256` to verify its contents", text::size(bytes)),
        })
    }

    fn open(&self, models: &[&Model]) -> Result<Engine> {
        Engine::open(
            models,
            self.home,
            Options { memory_budget: self.memory_budget, lead: Some(models[0].name.clone()), ..Options::default() },
        )
    }

    fn memory_plan(&self, models: &[&Model]) -> Result<String> {
        let mut engine = self.open(models)?;
        let steps = engine.plan(&protocol::forecast(&Run::sample(Mode::Experts, self.cabinet.settings()), &engine)?)?;
        let peak = text::size(steps.iter().map(|step| step.peak_bytes).max().unwrap_or(0));
        let lead_stays = steps.iter().all(|step| step.loaded.contains(&self.cabinet.lead));
        Ok(format!(
            "a question peaks at {peak} at most, and the Lead {}",
            if lead_stays { "stays loaded" } else { "is swapped" }
        ))
    }

    /// Asks for a word that only the system prompt holds.
    fn probe(&self, model: &Model) -> Result<String> {
        let system = format!("The project is called {PROBE_WORD}. Reply in one short sentence.");
        let messages = Message::pair(&system, "What is the project called?");
        let request = Request::new(Phase::Direct, "probe", &model.name, messages, PROBE_TOKENS);
        let mut engine = self.open(&[model])?;
        let (mut call, mut warnings) = (None, Vec::new());
        let mut listen = |event| match event {
            Event::Finished(finished) => call = Some(finished),
            Event::Warned(warning) => warnings.push(warning.text),
            _ => {}
        };
        let demand = Demand {
            phase: request.phase,
            seat: request.seat.clone(),
            model: request.model.clone(),
            tokens: 2 * PROBE_TOKENS,
        };
        engine.admit(&[vec![demand]], &mut listen)?;
        engine.run(&[request], self.cancel, &mut listen);

        let call = call.context("it was cancelled")?;
        let reply = call.usable()?;
        let start = &reply[..reply.floor_char_boundary(120)];
        let fix = format!("Set `template` under [models.{}] to the format that the model was trained on.", model.name);
        if let Some(warning) = warnings.first() {
            bail!("{warning}");
        } else if call.stop != Stop::End {
            bail!("it did not stop within {PROBE_TOKENS} tokens, and began {start:?}\n{fix}");
        } else if !format!("{} {reply}", call.reasoning).to_lowercase().contains(&PROBE_WORD.to_lowercase()) {
            bail!("it did not repeat a word from its system prompt, and said {start:?}\n{fix}");
        }
        Ok(format!("the system prompt arrived, and it stopped after {} tokens", call.tokens.completion))
    }
}

fn back_end(hardware: &Hardware) -> Check {
    let expects_gpu =
        cfg!(any(all(target_os = "macos", target_arch = "aarch64"), feature = "cuda", feature = "vulkan"));
    if expects_gpu && hardware.gpu.is_none() {
        let detail = format!(
            "{hardware}\nThis build supports a GPU and found none. COUNCIL_LLAMA_LOG=1 shows why; check the driver."
        );
        return check("back end", Health::Warning, detail);
    }
    check("back end", Health::Ok, hardware)
}

fn heat(heat: Heat) -> Check {
    match heat.pressure() {
        Some(pressure) => check("heat", Health::Ok, format!("thermal pressure is {pressure}")),
        None if heat.is_mac => check(
            "heat",
            Health::Warning,
            "thermal pressure cannot be read, so calls are 5 s apart\nSet COUNCIL_AGENT_PAUSE_SECONDS to change that.",
        ),
        None => check("heat", Health::Ok, "thermal pressure is read on macOS only"),
    }
}

/// The vector instructions that this CPU has and llama.cpp can use, by llama.cpp's names.
fn available_features() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let features = [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("FMA", is_x86_feature_detected!("fma")),
        ("F16C", is_x86_feature_detected!("f16c")),
        ("AVX512", is_x86_feature_detected!("avx512f")),
        ("AVX512_VNNI", is_x86_feature_detected!("avx512vnni")),
    ];
    #[cfg(target_arch = "aarch64")]
    let features = [("NEON", true), ("DOTPROD", std::arch::is_aarch64_feature_detected!("dotprod"))];
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let features: [(&str, bool); 0] = [];
    features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
}

fn cpu_features(system_info: &str, available: &[&str]) -> Check {
    let in_use: Vec<_> =
        crate::regex!(r"(\w+) = 1").captures_iter(system_info).map(|found| found.extract::<1>().1[0]).collect();
    let unused = text::list(available.iter().filter(|feature| !in_use.contains(feature)));
    if unused.is_empty() {
        return check("CPU features", Health::Ok, in_use.join(" "));
    }
    let fix = "Rebuild on this machine with RUSTFLAGS='-C target-cpu=native' and SOURCE_DATE_EPOCH unset.";
    check(
        "CPU features",
        Health::Warning,
        format!("{}\nThis CPU also has {unused}, which this build does not use. {fix}", in_use.join(" ")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_that_leaves_instructions_unused_is_told_how_to_rebuild() {
        let slow = cpu_features("CPU : SSE3 = 1 | REPACK = 1 | ", &["AVX2", "FMA"]);
        assert!(
            slow.health == Health::Warning
                && slow.detail.contains("also has AVX2, FMA")
                && slow.detail.contains("target-cpu=native")
        );
        assert_eq!(cpu_features("CPU : AVX2 = 1 | FMA = 1 | ", &["AVX2", "FMA"]).health, Health::Ok);
    }
}
