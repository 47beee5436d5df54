//! The memory budget: how much council may use.

use anyhow::{Context, Result};
use serde::Serialize;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{
    domain::text,
    engine::{
        llama::ffi,
        system::hardware::{self, Hardware},
    },
};

const GB: u64 = 1_000_000_000;
/// Left for the system, or a quarter of the memory on a small machine.
const RESERVE: u64 = 6 * GB;
/// Left for other programs to grow into.
const HEADROOM: u64 = GB;

/// The machine's memory at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SystemMemory {
    pub total: u64,
    /// In use by programs other than council.
    pub others: u64,
    pub gpu_limit: Option<u64>,
    pub container_limit: Option<u64>,
    /// Under Metal, the memory that is wired. Mapped weights count as used only while they are, which ends some
    /// minutes after a forward pass.
    pub wired: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Budget {
    pub bytes: u64,
    /// Which limit decided it.
    pub reason: String,
}

impl SystemMemory {
    /// Counts all the memory in use as other programs'. See [`Self::without`].
    pub fn read(hardware: &Hardware) -> Result<Self> {
        let mut system = System::new().context("cannot read this machine's memory")?;
        system.refresh_memory();
        let total = system.total_memory();
        let own_group = own_process(&mut system).and_then(sysinfo::Process::cgroup_limits);
        let batches = own_group.into_iter().chain(system.cgroup_limits());
        Ok(Self {
            total,
            // Not `available_memory`: on macOS that counts other programs' active pages as available.
            others: system.used_memory(),
            gpu_limit: hardware.gpu.as_ref().map(|gpu| gpu.memory_bytes),
            wired: hardware.gpu.as_ref().and_then(|_| ffi::wired_bytes()),
            container_limit: batches.map(|group| group.total_memory).filter(|limit| *limit < total).min(),
        })
    }

    /// The same machine, given that this much of the memory in use is council's.
    #[must_use]
    pub fn without(self, councils: u64) -> Self {
        Self { others: self.others.saturating_sub(councils.min(self.wired.unwrap_or(councils))), ..self }
    }

    /// For a run that was admitted while other programs used `admitted`. What they have taken since does not count,
    /// as far as the system can `reclaim` it.
    #[must_use]
    pub fn as_admitted(self, admitted: u64, reclaim: u64) -> Self {
        Self { others: self.others.min(admitted.max(self.others.saturating_sub(reclaim))), ..self }
    }

    fn system_reserve(&self) -> u64 {
        RESERVE.min(self.total / 4)
    }

    /// The default budget, or the one `given`. That replaces the reserve, but cannot pass a hard limit:
    /// past its own, Metal fails or computes nonsense.
    pub fn budget(&self, given: Option<u64>) -> Budget {
        let reserve = self.system_reserve().max(self.others + HEADROOM);
        let memory = match given {
            Some(_) => (self.total, "all of this machine's memory".to_owned()),
            None => {
                let holder = if reserve > self.system_reserve() { "other programs" } else { "the system" };
                (
                    self.total.saturating_sub(reserve),
                    format!("{} less {} for {holder}", text::size(self.total), text::size(reserve)),
                )
            }
        };
        let hard = [(self.gpu_limit, "the GPU's limit"), (self.container_limit, "the container's limit")];
        let hard = hard.into_iter().filter_map(|(limit, reason)| Some((limit?, reason.to_owned())));
        let (most, reason) = hard.fold(memory, Ord::min);
        match given {
            Some(bytes) if bytes <= most => Budget { bytes, reason: "--memory-budget".into() },
            _ => Budget { bytes: most, reason },
        }
    }

    /// What this process may use while other councils have `reserved` so much. Together they stay within the default
    /// budget, or within the one `given` if that is larger.
    pub fn share(&self, given: Option<u64>, reserved: u64) -> u64 {
        let own = self.budget(given).bytes;
        own.min(own.max(self.budget(None).bytes).saturating_sub(reserved))
    }

    /// The command that would raise Metal's limit and still leave the system its reserve, if there is room.
    pub fn metal_advice(&self) -> Option<String> {
        let possible = self.total.checked_sub(RESERVE)?;
        (possible > self.gpu_limit? + GB / 2).then(|| format!("sudo sysctl iogpu.wired_limit_mb={}", possible >> 20))
    }
}

/// What other programs could give up. macOS compresses their idle pages until its memory pressure is critical.
pub fn reclaimable_bytes() -> Result<u64> {
    if cfg!(target_os = "macos") {
        const CRITICAL: usize = 4;
        return Ok(if hardware::sysctl("kern.memorystatus_vm_pressure_level") < Some(CRITICAL) { u64::MAX } else { 0 });
    }
    let mut system = System::new()?;
    system.refresh_memory();
    Ok(system.free_swap() + HEADROOM)
}

fn own_process(system: &mut System) -> Option<&sysinfo::Process> {
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    system.process(pid)
}

/// The memory that this process has resident now.
pub fn resident_bytes() -> Result<u64> {
    Ok(own_process(&mut System::new()?).context("cannot read this process's memory")?.memory())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: SystemMemory = SystemMemory {
        total: 32 << 30,
        others: 3 * GB,
        gpu_limit: Some(26_800_000_000),
        container_limit: None,
        wired: None,
    };

    #[test]
    fn the_default_is_the_least_limit() {
        let budget = |machine: SystemMemory| {
            let budget = machine.budget(None);
            format!("{}: {}", text::size(budget.bytes), budget.reason)
        };
        assert_eq!(budget(MAC), "26.80 GB: the GPU's limit");
        assert_eq!(budget(SystemMemory { gpu_limit: None, ..MAC }), "28.36 GB: 34.36 GB less 6.00 GB for the system");
        assert_eq!(
            budget(SystemMemory { others: 12 * GB, ..MAC }),
            "21.36 GB: 34.36 GB less 13.00 GB for other programs"
        );
        assert_eq!(budget(SystemMemory { container_limit: Some(4 * GB), ..MAC }), "4.00 GB: the container's limit");
        assert_eq!(
            budget(SystemMemory { total: 8 * GB, others: 0, ..MAC }),
            "6.00 GB: 8.00 GB less 2.00 GB for the system"
        );
        assert_eq!(SystemMemory { others: 40 * GB, ..MAC }.budget(None).bytes, 0);
    }

    #[test]
    fn a_given_budget_replaces_the_reserve_but_not_a_hard_limit() {
        let busy = SystemMemory { others: 20 * GB, ..MAC };
        assert_eq!(busy.budget(Some(20 * GB)).bytes, 20 * GB);
        assert_eq!(busy.budget(Some(30 * GB)).bytes, 26_800_000_000);
    }

    #[test]
    fn weights_that_are_no_longer_wired_are_not_taken_from_what_other_programs_use() {
        let others = |used, wired| SystemMemory { others: used, wired: Some(wired), ..MAC }.without(20 * GB).others;
        assert_eq!([others(32 * GB, 22 * GB), others(12 * GB, 2 * GB)], [12 * GB, 10 * GB]);
    }

    #[test]
    fn an_admitted_run_keeps_its_budget_while_the_system_can_make_room() {
        let grown = SystemMemory { others: 20 * GB, ..MAC };
        let budget = |reclaim| grown.as_admitted(MAC.others, reclaim).budget(None).bytes;
        assert_eq!([u64::MAX, 0].map(budget), [26_800_000_000, grown.budget(None).bytes]);
        assert_eq!(MAC.as_admitted(20 * GB, u64::MAX), MAC);
    }

    #[test]
    fn councils_share_one_budget() {
        assert_eq!(MAC.share(None, 20 * GB), 6_800_000_000);
        assert_eq!(MAC.share(Some(5 * GB), 20 * GB), 5 * GB);
        assert_eq!(SystemMemory { gpu_limit: None, others: 20 * GB, ..MAC }.share(Some(20 * GB), 16 * GB), 4 * GB);
    }

    #[test]
    fn raising_metals_limit_is_suggested_only_if_it_leaves_the_reserve() {
        assert_eq!(MAC.metal_advice().unwrap(), "sudo sysctl iogpu.wired_limit_mb=27045");
        assert_eq!(SystemMemory { total: 16 << 30, gpu_limit: Some(11_450_000_000), ..MAC }.metal_advice(), None);
    }
}
