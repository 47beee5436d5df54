//! Keeps a Mac awake while it works, and says what is slowing it.

use std::process::{Child, Command, Stdio};

use super::hardware::Hardware;
use crate::{engine::llama::ffi, regex};

/// Prevents idle sleep until it is dropped. GPU work alone does not. Other systems are left as they are.
pub struct KeepAwake(Option<Child>);

impl KeepAwake {
    pub fn hold() -> Self {
        if cfg!(target_os = "macos") { Self::through(Command::new("/usr/bin/caffeinate")) } else { Self(None) }
    }

    /// `-w` ends the assertion with this process, however that ends.
    fn through(mut caffeinate: Command) -> Self {
        caffeinate.args(["-i", "-w", &std::process::id().to_string()]);
        Self(caffeinate.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// Settings of this Mac that cost much speed, each with its remedy.
pub fn slowdowns(hardware: &Hardware) -> Vec<&'static str> {
    let pmset = cfg!(target_os = "macos").then(|| Command::new("/usr/bin/pmset").arg("-g").output().ok()).flatten();
    let settings = pmset.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    describe(&settings, &hardware.cpu, ffi::has_tensor_api())
}

/// `settings` are those that `pmset -g` prints. Chips before the M5 have no tensor API to lose.
fn describe(settings: &str, cpu: &str, has_tensor_api: Option<bool>) -> Vec<&'static str> {
    let generation = regex!(r"^Apple M([0-9]+)").captures(cpu).and_then(|found| found[1].parse::<u32>().ok());
    let notes = [
        (
            regex!(r"(?m)^\s*(?:low)?powermode\s+1\b").is_match(settings),
            "Low Power Mode is on, which can cut the speed to a third. Turn it off in System Settings, under Battery.",
        ),
        (
            generation >= Some(5) && has_tensor_api == Some(false),
            "Metal's tensor API is off, so prompts are read two to three times more slowly. Update macOS, and unset \
             GGML_METAL_TENSOR_DISABLE if it is set.",
        ),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn low_power_mode_and_a_lost_tensor_api_are_told() {
        let count = |settings, cpu, tensor| describe(settings, cpu, Some(tensor)).len();
        assert_eq!(
            [" lowpowermode         1\n", " powermode 1", " lowpowermode 0\n powermode 2"]
                .map(|set| count(set, "", true)),
            [1, 1, 0]
        );
        assert_eq!(
            [("Apple M5", false), ("Apple M5 Pro", true), ("Apple M4", false)].map(|(cpu, on)| count("", cpu, on)),
            [1, 0, 0]
        );
    }

    #[test]
    fn the_assertion_lasts_only_while_it_is_held() {
        let mut stand_in = Command::new("sh");
        stand_in.args(["-c", "exec sleep 600", "caffeinate"]);
        let awake = KeepAwake::through(stand_in);
        let pid = rustix::process::Pid::from_child(awake.0.as_ref().unwrap());
        assert!(rustix::process::test_kill_process(pid).is_ok());
        drop(awake);
        assert!(rustix::process::test_kill_process(pid).is_err());
    }
}
