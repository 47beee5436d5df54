//! The CPU and GPU, and the context parameters that suit them.

use std::{collections::HashSet, fs, process::Command};

use anyhow::Result;
use llama_cpp_2::{LlamaBackendDeviceType, list_llama_ggml_backend_devices};
use serde::Serialize;
use sysinfo::{CpuRefreshKind, System};

use crate::{
    domain::text,
    engine::{
        llama::{
            context::{BATCH_TOKENS, ContextParams},
            ffi,
        },
        model::header::Shape,
    },
    refuse,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gpu {
    /// llama.cpp's name for the back end, such as `MTL` or `CUDA`.
    pub backend: String,
    pub name: String,
    /// Metal's working-set limit, or what another GPU had free at the start.
    pub memory_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hardware {
    pub cpu: String,
    pub threads: usize,
    /// If there is one, it runs every layer.
    pub gpu: Option<Gpu>,
}

impl Hardware {
    pub fn detect() -> Result<Self> {
        ffi::backend();
        let devices = list_llama_ggml_backend_devices();
        // llama.cpp spreads a model over every discrete GPU, and uses an integrated one only without them.
        let gpu = [LlamaBackendDeviceType::Gpu, LlamaBackendDeviceType::IntegratedGpu].into_iter().find_map(|kind| {
            let gpus: Vec<_> = devices.iter().filter(|device| device.device_type == kind).collect();
            Some(Gpu {
                backend: gpus.first()?.backend.clone(),
                name: text::list(gpus.iter().map(|gpu| &gpu.description)),
                memory_bytes: gpus
                    .iter()
                    .map(|gpu| if cfg!(target_os = "macos") { gpu.memory_total } else { gpu.memory_free } as u64)
                    .sum(),
            })
        });
        let mut system = System::new()?;
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        let cpu = system.cpus().first().map_or("unknown CPU", |cpu| cpu.brand()).trim().to_owned();
        Ok(Self { cpu, threads: threads()?, gpu })
    }

    /// Whether our kernels would run, if asked for.
    pub fn has_kernels(&self) -> bool {
        cfg!(own_kernels) && self.gpu.is_none()
    }

    /// For a model that has not been tuned. Our kernels are known to gain at up to two threads.
    pub fn default_params(&self) -> ContextParams {
        let kernels = self.has_kernels() && self.threads <= 2;
        ContextParams { threads: self.threads, flash_attention: true, batch_tokens: BATCH_TOKENS, kernels }
    }

    /// Whether to compute straight from the mapped file, which needs no loading. A CPU repacks most formats and would
    /// hold both copies, but x86 without AMX leaves Q8_0 as it is.
    pub fn maps_weights(&self, shape: &Shape) -> bool {
        let is_left_alone = cfg!(target_arch = "x86_64") && !ffi::system_info().contains("AMX_INT8 = 1");
        self.gpu.is_some() || (is_left_alone && shape.is_all_8_bit)
    }
}

impl std::fmt::Display for Hardware {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.gpu {
            Some(gpu) => write!(f, "{} through {}, all layers offloaded", gpu.name, gpu.backend),
            None => write!(f, "{}, CPU only, {}", self.cpu, text::counted(self.threads, "thread")),
        }
    }
}

/// One thread for each performance core that this process may use. Every forward pass waits for its slowest thread.
fn threads() -> Result<usize> {
    if let Ok(given) = std::env::var("COUNCIL_THREADS") {
        match given.trim().parse() {
            Ok(threads @ 1..=512) => return Ok(threads),
            _ => refuse!("COUNCIL_THREADS must be a whole number from 1 to 512, not `{given}`"),
        }
    }
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let cores = if cfg!(target_os = "macos") { sysctl("hw.perflevel0.physicalcpu") } else { intel_performance_cores() };
    Ok(cores.or_else(|| System::physical_core_count().ok()).unwrap_or(allowed).clamp(1, allowed))
}

/// A number that macOS's kernel reports.
pub fn sysctl(name: &str) -> Option<usize> {
    let output = Command::new("/usr/sbin/sysctl").args(["-n", name]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}

/// Linux lists a hybrid Intel CPU's performance threads as one range, such as `0-15`.
fn intel_performance_cores() -> Option<usize> {
    let range = fs::read_to_string("/sys/devices/cpu_core/cpus").ok()?;
    let (first, last) = range.trim().split_once('-')?;
    let siblings =
        |cpu: usize| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")).ok();
    Some((first.parse().ok()?..=last.parse().ok()?).map(siblings).collect::<Option<HashSet<_>>>()?.len())
}
