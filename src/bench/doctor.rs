//! A self-test of the build, the machine and each model of a cabinet.

mod probe;

use anyhow::{Result, anyhow};
use serde::Serialize;

use super::survey::LoadPlan;
use crate::{
    cabinet::{Address, Cabinet, Home, Model},
    domain::{Build, Cancel, text},
    driver::BackendRouter,
    engine::{EngineOptions, Hardware, SystemMemory, ThermalPolicy, WorkingSet, ffi, slowdowns},
    models::{self, Progress},
    regex,
    remote::NetworkPolicy,
};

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
    /// A server that this forbids is not probed.
    pub policy: NetworkPolicy,
    pub cancel: &'a Cancel,
}

impl Check {
    fn at_worst_a_warning(self) -> Self {
        Self { health: if self.health == Health::Failed { Health::Warning } else { self.health }, ..self }
    }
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
        report(cpu_features(&ffi::system_info(), &available_features()));
        report(outcome("budget", self.budget(&hardware)));
        report(thermal(ThermalPolicy::from_env()?));
        slowdowns(&hardware).into_iter().for_each(|note| report(check("speed", Health::Warning, note)));
        report(check("cabinet", Health::Ok, text::list([&self.cabinet.name].into_iter().chain(&self.cabinet.note))));

        let (mut sound, mut plannable) = (Vec::new(), true);
        for model in self.cabinet.models.values().take_while(|_| !self.cancel.is_set()) {
            let found = match model.address()? {
                Some(address) => self.server(model, &address),
                None => outcome(&format!("{} file", model.name), self.integrity(model, progress)),
            };
            sound.extend((found.health == Health::Ok).then_some(model));
            plannable &= found.health != Health::Failed;
            report(found);
        }
        let drafts = self.cabinet.drafts().into_iter().map(|draft| (draft, "draft"));
        let optional = drafts.chain(self.cabinet.embedding.iter().map(|embedding| (embedding, "file")));
        for (model, kind) in optional.take_while(|_| !self.cancel.is_set()) {
            let found = outcome(&format!("{} {kind}", model.name), self.integrity(model, progress));
            // The cabinet works without it.
            report(found.at_worst_a_warning());
        }
        if plannable && !self.cancel.is_set() {
            report(outcome("memory plan", self.memory_plan()));
        }
        for model in sound {
            progress.begin(&format!("Probing {}", model.name), None);
            let mut router = BackendRouter::new(self.home, self.options(), self.policy);
            let probe = router.select(&self.cabinet.name, WorkingSet::of([model])).and_then(|()| {
                probe::run(model, &mut router, self.cancel, &mut |warning| {
                    report(check(&format!("{} server", model.name), Health::Warning, warning));
                })
            });
            if self.cancel.is_set() {
                break;
            }
            let is_sound = probe.is_ok();
            report(outcome(&format!("{} probe", model.name), probe));
            if let Some(engine) = router.engine.as_mut().filter(|_| is_sound) {
                let compared = outcome(&format!("{} tokens", model.name), probe::compare(model, engine, self.cancel));
                report(compared.at_worst_a_warning());
            }
        }
        Ok(())
    }

    fn budget(&self, hardware: &Hardware) -> Result<String> {
        let machine = SystemMemory::read(hardware)?;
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

    fn server(&self, model: &Model, address: &Address) -> Check {
        let subject = format!("{} server", model.name);
        if self.policy.includes(address) {
            return check(&subject, Health::Ok, address);
        }
        check(&subject, Health::Warning, format!("{address} is off this machine\nTo probe it, pass --allow-remote."))
    }

    fn options(&self) -> EngineOptions {
        EngineOptions { memory_budget: self.memory_budget, ..EngineOptions::default() }
    }

    fn memory_plan(&self) -> Result<String> {
        let Some(LoadPlan { steps, predicted_peak_bytes, .. }) =
            LoadPlan::of(self.cabinet, self.home, self.options(), false)?
        else {
            return Ok("no model is loaded in this process".into());
        };
        let peak = text::size(predicted_peak_bytes);
        let lead = match steps.iter().all(|step| step.loaded.contains(&self.cabinet.lead)) {
            _ if self.cabinet.models[&self.cabinet.lead].endpoint.is_some() => "is on a server",
            true => "stays loaded",
            false => "is swapped",
        };
        Ok(format!("a question peaks at {peak} at most, and the Lead {lead}"))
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

fn thermal(thermal: ThermalPolicy) -> Check {
    match thermal.pressure() {
        Some(pressure) => check("heat", Health::Ok, format!("thermal pressure is {pressure}")),
        None if thermal.is_mac => check(
            "heat",
            Health::Warning,
            "thermal pressure cannot be read, so calls are never paused\nCOUNCIL_AGENT_PAUSE_SECONDS sets a fixed pause.",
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
        regex!(r"(\w+) = 1").captures_iter(system_info).map(|found| found.extract::<1>().1[0]).collect();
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
